"""Prints the rate of TD3+BC or IQL in Flax and Optax: python -m speed.peer_jax ALGORITHM BATCH UPDATES SEEDS.

The data is on the device, and the loop does nothing but update: no logging, no checkpoints, no evaluation.
"""

import sys
import time
from functools import partial

import jax
import optax
from flax import linen
from flax.training.train_state import TrainState
from jax import numpy as jnp

from speed.workload import ACTIONS, HIDDEN, OBSERVATIONS, arrays

DISCOUNT, POLYAK, RATE = 0.99, 0.005, 3e-4
LOOPS = ((8, True), (200, 1))  # steps per jitted call, and whether they are unrolled; the faster one counts


class MLP(linen.Module):
    outputs: int

    @linen.compact
    def __call__(self, *inputs: jax.Array) -> jax.Array:
        x = jnp.concatenate(inputs, -1)
        for width in HIDDEN:
            x = linen.relu(linen.Dense(width)(x))
        return linen.Dense(self.outputs)(x)


class Twins(linen.Module):
    @linen.compact
    def __call__(self, *inputs: jax.Array) -> jax.Array:
        return jnp.stack([MLP(1)(*inputs)[:, 0] for _ in range(2)])


class Gaussian(linen.Module):
    @linen.compact
    def __call__(self, observation: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jnp.tanh(MLP(ACTIONS)(observation)), self.param("log_std", linen.initializers.zeros, ACTIONS)


class Network(TrainState):
    target: dict | None = None

    def __call__(self, *inputs: jax.Array) -> jax.Array:
        return self.apply_fn(self.params, *inputs)

    def minimise(self, loss) -> "Network":
        return self.apply_gradients(grads=jax.grad(lambda params: loss(partial(self.apply_fn, params)))(self.params))

    def track(self) -> "Network":
        return self.replace(target=optax.incremental_update(self.params, self.target, POLYAK))


def network(key: jax.Array, module: linen.Module, *sizes: int, rate=RATE, target: bool = False) -> Network:
    params = module.init(key, *(jnp.zeros((1, size)) for size in sizes))
    return Network.create(apply_fn=module.apply, params=params, tx=optax.adam(rate), target=params if target else None)


def sample(key: jax.Array, data: dict, size: int) -> list[jax.Array]:
    rows = jax.random.randint(key, (size,), 0, len(data["rewards"]))
    return [data[name][rows] for name in ("observations", "actions", "rewards", "next_observations", "terminals")]


def td3bc_networks(key: jax.Array) -> tuple[Network, ...]:
    keys = jax.random.split(key)
    actor = network(keys[0], MLP(ACTIONS), OBSERVATIONS, target=True)
    return actor, network(keys[1], Twins(), OBSERVATIONS, ACTIONS, target=True)


def td3bc_step(networks: tuple[Network, ...], key: jax.Array, draw) -> tuple[Network, ...]:
    """Two updates, since the actor takes part in every second one."""
    actor, critic = networks
    for rows_key, noise_key in jax.random.split(key, (2, 2)):
        state, action, reward, following, ended = draw(rows_key)
        noise = jnp.clip(0.2 * jax.random.normal(noise_key, action.shape), -0.5, 0.5)
        next_action = jnp.clip(jnp.tanh(actor.apply_fn(actor.target, following)) + noise, -1, 1)
        target = reward + DISCOUNT * ~ended * critic.apply_fn(critic.target, following, next_action).min(0)
        critic = critic.minimise(partial(bellman_loss, state, action, target))

    def actor_loss(policy) -> jax.Array:
        chosen = jnp.tanh(policy(state))
        value = critic(state, chosen)[0]
        return jnp.square(chosen - action).mean() - 2.5 * value.mean() / jax.lax.stop_gradient(jnp.abs(value).mean())

    return actor.minimise(actor_loss).track(), critic.track()


def bellman_loss(state: jax.Array, action: jax.Array, target: jax.Array, critic) -> jax.Array:
    return jnp.square(critic(state, action) - target).mean(1).sum()


def iql_networks(key: jax.Array) -> tuple[Network, ...]:
    keys = jax.random.split(key, 3)
    actor = network(keys[0], Gaussian(), OBSERVATIONS, rate=optax.cosine_decay_schedule(RATE, 1_000_000))
    return actor, network(keys[1], Twins(), OBSERVATIONS, ACTIONS, target=True), network(keys[2], MLP(1), OBSERVATIONS)


def iql_step(networks: tuple[Network, ...], key: jax.Array, draw) -> tuple[Network, ...]:
    """The actor's weights use V from before its step, as ours do, which saves a pass."""
    actor, critic, value = networks
    state, action, reward, following, ended = draw(key)
    logged_value = critic.apply_fn(critic.target, state, action).min(0)
    weight = jnp.minimum(jnp.exp(3 * (logged_value - value(state)[:, 0])), 100)

    def value_loss(estimate) -> jax.Array:
        advantage = logged_value - estimate(state)[:, 0]
        return (jnp.where(advantage > 0, 0.7, 0.3) * jnp.square(advantage)).mean()

    def actor_loss(policy) -> jax.Array:
        mean, log_std = policy(state)
        return (weight * (jnp.square((action - mean) / jnp.exp(log_std)) / 2 + log_std).sum(-1)).mean()

    value = value.minimise(value_loss)
    target = reward + DISCOUNT * ~ended * value(following)[:, 0]
    return actor.minimise(actor_loss), critic.minimise(partial(bellman_loss, state, action, target)).track(), value


METHODS = {"td3bc": (td3bc_networks, td3bc_step, 2), "iql": (iql_networks, iql_step, 1)}


def rate(algorithm: str, batch_size: int, updates: int, seeds: int, per_call: int, unroll: int) -> float:
    """Over all seeds, which `vmap` packs."""
    build, step, period = METHODS[algorithm]
    data = jax.device_put(arrays(100_000))

    def run(carry: tuple, data: dict) -> tuple:
        networks, key = carry
        keys, draw = jax.random.split(key, per_call // period + 1), partial(sample, data=data, size=batch_size)
        networks, _ = jax.lax.scan(lambda now, key: (step(now, key, draw), None), networks, keys[1:], unroll=unroll)
        return networks, keys[0]

    def start(key: jax.Array) -> tuple:
        return build(key), key

    keys = jax.random.split(jax.random.key(0), seeds)
    carry = jax.jit(start)(keys[0]) if seeds == 1 else jax.jit(jax.vmap(start))(keys)
    call = jax.jit(run if seeds == 1 else jax.vmap(run, (0, None)), donate_argnums=0)
    carry, calls = jax.block_until_ready(call(call(carry, data), data)), max(1, updates // per_call)
    started = time.perf_counter()
    for _ in range(calls):
        carry = call(carry, data)
    jax.block_until_ready(carry)
    return seeds * calls * per_call / (time.perf_counter() - started)


if __name__ == "__main__":
    rates = [rate(sys.argv[1], *map(int, sys.argv[2:]), *loop) for loop in LOOPS]
    print(*rates, max(rates))
