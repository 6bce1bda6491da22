# Traefik on port 8000 asks headgate on 8080 about each request, and then passes it to the application on 3000.
# Run it from this folder: traefik --configFile traefik.yaml

global:
  checkNewVersion: false
  sendAnonymousUsage: false

providers:
  file:
    filename: traefik-routes.yaml

entryPoints:
  web:
    address: 127.0.0.1:8000
  # forwardAuth cannot let requests pass while its server is down, so it asks through this entry point, which can.
  # Keep it on loopback.
  headgate:
    address: 127.0.0.1:8081
    forwardedHeaders:
      trustedIPs: [127.0.0.1]
      # Else every client would have this entry point's address.
      notAppendXForwardedFor: true

# Its 200 stands in for headgate.
ping:
  manualRouting: true
