# For the reactor's `onoff` log; see docs/results.md.
data:
  source: reactor-onoff.csv
  columns:
    time: Timestamp
    observation: [TI-101.PV, TIC-101.SP, TI-102.PV, TI-100.PV, '"TIC-101.SP" - "TI-101.PV"']
    action: TV-101.OP
  where: '"FI-100.PV" > 50'
  reward: -abs("TIC-101.SP" - "next.TI-101.PV")
  history: 12
