-- Exercises the parts of Lua that convert between integer types: the compiler, tables, strings and numbers.
local state = 7
local function random(limit)
  state = state * 6364136223846793005 + 1442695040888963407
  return (state >> 33) % limit
end

local numbers, counts = {}, {}
for at = 1, 50000 do numbers[at] = random(1 << 20) - (1 << 19) end
table.sort(numbers)
for _, number in ipairs(numbers) do counts[number // 4096] = (counts[number // 4096] or 0) + 1 end
for bucket = -128, 127, 17 do print(bucket, counts[bucket], bucket % -7, bucket // -7, bucket >> 3, ~bucket << 60) end

for size = 1, 8 do
  local bytes = string.pack(("<i%d>I%d"):format(size, size), -size, size * 31)
  print(bytes:byte(1, -1))
  print(string.unpack(("<i%d>I%d"):format(size, size), bytes))
end

local letters = {}
for at = 1, 3000 do letters[at] = utf8.char(32 + random(at % 3 == 0 and 70000 or 90)) end
local text = table.concat(letters)
print(#text, utf8.len(text), select(2, text:gsub("%f[%w]%w+", string.upper)), text:find("%d%p"), utf8.offset(text, 2000))

local source = {"local sum = 0"}
for at = 1, 600 do source[#source + 1] = ("sum = (sum * %d ~ %d) & 0xffffffff"):format(at, random(1 << 30)) end
local compiled = assert(load(table.concat(source, "\n") .. " return sum"))
print(compiled(), assert(load(string.dump(compiled)))(), #string.dump(compiled))

local squares = coroutine.wrap(function() for at = 1, 5 do coroutine.yield(at * at / 3) end end)
for _ = 1, 5 do print(("%5.2f %q %x"):format(squares(), "a\0b", random(1 << 30))) end
print(tonumber("zz", 36), math.tointeger(2^53), math.ult(1, -1), pcall(string.rep, "x", -1))
collectgarbage()
