taken_at: 2026-01-01T00:00:00Z
machines:
- &m {minion: 007, grains: {a: [1, ~]}}
- *m
