http:
  routers:
    app:
      entryPoints: [web]
      rule: PathPrefix(`/`)
      middlewares: [headgate]
      service: app
    headgate:
      entryPoints: [headgate]
      rule: Path(`/check`)
      service: headgate-or-pass

  middlewares:
    headgate:
      forwardAuth:
        # To refuse requests while headgate is down, write its own address here.
        address: http://127.0.0.1:8081/check
        # Traefik then sets X-Forwarded-Method, -Uri, -Host and -For itself, whatever the client sent.
        trustForwardHeader: false
        maxResponseBodySize: 65536

  services:
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
    headgate:
      loadBalancer:
        serversTransport: headgate
        servers:
          - url: http://127.0.0.1:8080
    headgate-or-pass:
      failover:
        service: headgate
        fallback: ping@internal
        errors:
          status: ["500-599"]

  serversTransports:
    headgate:
      forwardingTimeouts:
        dialTimeout: 200ms
        responseHeaderTimeout: 200ms
