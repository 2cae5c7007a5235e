-- Sends the cases in a file, and checks every reply. See wrk.js.
-- Arguments: "read" or "write", and the file. A case is four strings, each a line with its length and then its
-- bytes: method, path, body and expected reply.

local cases = {}
-- wrk does not say which request a reply is for, so each reply must be one that some request is waiting for.
local awaited = {}
local writing
local next_case = 0
wrong, example = 0, ""

local function read_string(file)
  local length = file:read("*l")
  return length and (length == "0" and "" or file:read(tonumber(length)))
end

local function random_id()
  local random = math.random
  return string.format("%08x%08x%08x%08x", random(0xffffffff), random(0xffffffff), random(0xffffffff), random(0xffffffff))
end

function init(args)
  writing = args[1] == "write"
  local file = assert(io.open(args[2], "rb"))
  for method in function() return read_string(file) end do
    local path, body, expected = read_string(file), read_string(file), read_string(file)
    local request = wrk.format(method, path, nil, body ~= "" and body or nil)
    local before_id, after_id = request:match("^(%S+ %S+)( .*)$")
    cases[#cases + 1] = { request = request, expected = expected, before_id = before_id, after_id = after_id }
  end
end

function request()
  next_case = next_case % #cases + 1
  local case = cases[next_case]
  local key = writing and random_id() or case.expected
  awaited[key] = (awaited[key] or 0) + 1
  return writing and case.before_id .. key .. case.after_id or case.request
end

function response(status, _, body)
  local key = writing and body:match('"id":"(%x+)","rev":"1%-') or body
  local count = awaited[key]
  if count and status == (writing and 201 or 200) then
    awaited[key] = count > 1 and count - 1 or nil
  else
    wrong, example = wrong + 1, status .. " " .. body
  end
end

local worker
function setup(thread) worker = thread end

function done(summary, latency)
  local errors = summary.errors
  local failed = worker:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
  print(string.format("RESULT %d %d %d %d", summary.requests, summary.duration, latency:percentile(99), failed))
  print(worker:get("example"))
end
