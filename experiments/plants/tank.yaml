# The historian tutorial's config. First: cuorl example tank.csv
data:
  source: tank.csv
  columns:
    time: Timestamp
    observation: [TT-201.PV, TT-200.PV, FT-200.PV, '"TC-201.SP" - "TT-201.PV"']
    action: TC-201.OUT
  where: >-
    "P-200.STATE" = 'RUN'
  reward: -abs("TC-201.SP" - "next.TT-201.PV")
  history: 12
  max_move: 25
