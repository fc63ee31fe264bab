-- Has wrk end with the same JSON line as request_load. Given a file after `--`, it also counts each
-- body that differs from that file as a failure, which makes the client slower.
local threads = {}
wrong = 0

-- With PAUSE_MS in the environment, each connection waits that long before a request.
local pause_ms = tonumber(os.getenv("PAUSE_MS") or 0)
if pause_ms > 0 then
  delay = function() return pause_ms end
end

function setup(thread)
  table.insert(threads, thread)
end

function init(arguments)
  if not arguments[1] then return end
  local expected = assert(io.open(arguments[1], "rb")):read("*a")
  response = function(_, _, body)
    if body ~= expected then wrong = wrong + 1 end
  end
end

function done(summary, latency)
  local failed = 0
  for _, count in pairs(summary.errors) do failed = failed + count end
  for _, thread in ipairs(threads) do failed = failed + thread:get("wrong") end
  print(string.format('{"requests": %d, "failed": %d, "seconds": %f, "p50_us": %d, "p99_us": %d}',
    summary.requests, failed, summary.duration / 1e6, latency:percentile(50), latency:percentile(99)))
end
