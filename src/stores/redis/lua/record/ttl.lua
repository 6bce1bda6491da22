-- A TTL runs past the usage by an eighth and this much, so that most writes need not renew it.
local SLACK_MS = 5000
-- A user's clock may stand still while Redis's runs.
local SLACK_WITH_CLOCK_MS = 60000

local function ttlFor(lifeMs, isOnUsersClock)
  local stretchedMs = lifeMs > 0 and lifeMs + (lifeMs - lifeMs % 8) / 8 or 0
  return stretchedMs + MAX_SKEW_MS + (isOnUsersClock and SLACK_WITH_CLOCK_MS or SLACK_MS)
end
