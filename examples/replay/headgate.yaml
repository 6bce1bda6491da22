exempt:
  - path: /health
rules:
  - name: everyone
    limits: 120/min
  - name: login
    match: { method: POST, path: /login }
    limits: 5/min
    count: failures
    blockFor: [1m, 10m]
