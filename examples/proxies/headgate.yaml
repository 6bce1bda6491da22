exempt:
  - path: /health

deny:
  - address: 127.0.0.66 # try it: curl --interface 127.0.0.66

rules:
  - name: everyone
    limits: 100/min

  - name: login
    match: { method: POST, path: /login }
    limits: 3/min
