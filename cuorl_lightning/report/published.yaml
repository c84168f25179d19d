# Scores on D4RL's own files, on its 0-100 scale, as their sources print them.
- source: "Cai et al., Curriculum Offline Reinforcement Learning, Table 2"
  methods: [CQL, CL-CQL, TD3+BC, CL-TD3+BC]
  scores:
    halfcheetah-random-v2: [11.2 ± 3.1, 19.8 ± 1.4, 9.1 ± 1.2, 18.7 ± 1.3]
    hopper-random-v2: [8.7 ± 0.7, 12.0 ± 0.2, 7.5 ± 1.5, 14.1 ± 0.7]
    walker2d-random-v2: [2.5 ± 1.1, 4.3 ± 1.2, 1.4 ± 1.0, 5.6 ± 0.8]
    halfcheetah-medium-v2: [44.6 ± 1.8, 50.5 ± 1.2, 41.3 ± 2.1, 49.2 ± 2.1]
    hopper-medium-v2: [62.9 ± 9.0, 72.4 ± 6.2, 55.0 ± 6.2, 70.8 ± 3.6]
    walker2d-medium-v2: [81.5 ± 9.8, 94.6 ± 5.0, 84.2 ± 3.1, 91.5 ± 8.5]
    halfcheetah-medium-replay-v2: [24.7 ± 1.7, 49.3 ± 1.6, 43.6 ± 1.8, 48.6 ± 1.1]
    hopper-medium-replay-v2: [88.1 ± 1.1, 98.3 ± 2.1, 61.1 ± 1.7, 91.5 ± 1.8]
    walker2d-medium-replay-v2: [72.1 ± 9.2, 82.5 ± 3.8, 79.8 ± 2.6, 88.5 ± 1.8]
    halfcheetah-medium-expert-v2: [72.4 ± 5.1, 112.4 ± 10.3, 90.1 ± 11.3, 108.9 ± 6.1]
    hopper-medium-expert-v2: [102.0 ± 4.2, 110.5 ± 2.6, 97.4 ± 7.1, 117.9 ± 4.9]
    walker2d-medium-expert-v2: [90.6 ± 16.8, 109.6 ± 8.2, 96.7 ± 8.4, 116.5 ± 5.7]
    halfcheetah-expert-v2: [86.5 ± 13.6, 106.8 ± 4.5, 104.1 ± 6.1, 108.2 ± 4.4]
    hopper-expert-v2: [101.4 ± 13.5, 106.4 ± 1.3, 102.4 ± 0.5, 109.1 ± 1.0]
    walker2d-expert-v2: [99.1 ± 7.8, 103.7 ± 5.3, 103.7 ± 4.3, 112.8 ± 4.3]
- source: "Jiang et al., Dual-Policy-Guided Offline Reinforcement Learning with Optimal Stopping, Table 1"
  methods: [CQL, RvS, IQL, POR, Dual POR]
  selected: [Dual POR]  # it stops on a record score; other figures are taken as the last policy's
  scores:
    antmaze-umaze-v2: [74.0, 65.4, 87.5, 90.6 ± 7.1, 94.8 ± 3.5]
    antmaze-umaze-diverse-v2: [84.0, 60.9, 66.2, 71.3 ± 12.1, 83.6 ± 3.7]
    antmaze-medium-play-v2: [61.2, 58.1, 71.2, 84.6 ± 5.6, 94.0 ± 2.5]
    antmaze-medium-diverse-v2: [53.7, 67.3, 70.0, 79.2 ± 3.1, 90.4 ± 4.6]
    antmaze-large-play-v2: [15.8, 32.4, 39.6, 58.0 ± 12.4, 76.8 ± 3.7]
    antmaze-large-diverse-v2: [14.9, 36.9, 47.5, 73.4 ± 8.5, 73.6 ± 10.0]
- source: "CORL's tables, last checkpoint, rounded"
  methods: [TD3+BC, CQL, IQL, ReBRAC]
  scores:
    halfcheetah-medium-v2: [48, 47, 48, 64]
    hopper-medium-v2: [60, 59, 68, 102]
    walker2d-medium-v2: [83, 81, 81, 86]
