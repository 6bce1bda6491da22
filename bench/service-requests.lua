-- For wrk: checks as a proxy sends them, from 10,000 clients in rotation. They meet one, two, three and two rules.
local CLIENTS = 10000
local ASKED = {
  { 'GET', '/products/%d' },
  { 'GET', '/api/orders/%d' },
  { 'GET', '/api/search?q=%d' },
  { 'POST', '/login?next=%d' },
}
local checks, sent = {}, 0

function init()
  for client = 1, CLIENTS do
    local method, target = unpack(ASKED[client % #ASKED + 1])
    checks[client] = wrk.format('GET', '/check', {
      ['X-Forwarded-Method'] = method,
      ['X-Forwarded-Uri'] = target:format(client),
      ['X-Forwarded-Host'] = 'shop.example',
      ['X-Forwarded-For'] = ('10.0.%d.%d'):format(math.floor(client / 256), client % 256),
      ['X-Api-Key'] = 'key-' .. client,
    })
  end
end

function request()
  sent = sent % CLIENTS + 1
  return checks[sent]
end
