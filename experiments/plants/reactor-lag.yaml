# For its `lag` log, which has no jacket thermometer.
data:
  source: reactor-lag.csv
  columns:
    time: Timestamp
    observation: [TI-101.PV, TIC-101.SP, TI-100.PV, '"TIC-101.SP" - "TI-101.PV"']
    action: TV-101.OP
  where: '"FI-100.PV" > 50'
  reward: -abs("TIC-101.SP" - "next.TI-101.PV")
  history: 12
  max_move: 25
