# Ten rules as a shop might write them, with limits that refuse nothing.
exempt:
  - path: /health
  - address: 192.168.0.0/16
deny:
  - address: [203.0.113.0/24, "2001:db8::/32"]
rules:
  - { name: everyone, limits: 9000000/min }
  - { name: login, match: { method: POST, path: /login }, limits: 8000000/min }
  - { name: signup, match: { method: POST, path: /signup }, limits: 7000000/hour }
  - { name: password, match: { method: POST, path: /password/** }, limits: 6000000/hour }
  - { name: api, match: { path: /api/** }, key: "header:x-api-key", limits: 5000000/min }
  - { name: search, match: { method: GET, path: /api/search }, limits: 4000000/min }
  - { name: export, match: { path: "/api/reports/:id/export" }, key: "param:id", limits: 3000000/hour }
  - { name: upload, match: { method: [POST, PUT], path: /files/** }, limits: 2000000/hour }
  - { name: admin, match: { host: admin.shop.example }, limits: 1000000/min }
  - { name: hooks, match: { path: /hooks/* }, key: global, limits: 1000000/min }
