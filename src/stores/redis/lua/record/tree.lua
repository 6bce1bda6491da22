-- Ids in order of a time, in hash fields: a B-tree that counts. Each change reads and writes one node a level.
--
-- A node is a row of items. In a leaf an item is a time, an id, 1 and 0. Above, it is the last time and id in a child,
-- how many the child holds, and the child's number. `tree.root` is the item for the top node, or empty. Each id also
-- has a field with its time. A node goes when it is empty, and is never merged.

--@include record/record

local ITEM_FORMAT = '<dddd'
local ITEM_SIZE = 32
local MAX_ITEMS = 64
local NO_CHILD = 0
-- No real tree is this deep, so a way down that is must be a loop.
local MAX_DEPTH = 12

local function nodeField(tree, number)
  return struct.pack('<c4d', 'node', number) .. tree.id
end

local function timeField(tree, id)
  return struct.pack('<c4d', 'time', id) .. tree.id
end

local function readNode(record, tree, number, depth)
  local node = readField(record, nodeField(tree, number))
  expect(node and node ~= '' and #node % ITEM_SIZE == 0 and depth <= MAX_DEPTH)
  return node
end

-- Items count from 0.
local function itemAt(node, index)
  expect((index + 1) * ITEM_SIZE <= #node)
  local timeMs, id, count, child = struct.unpack(ITEM_FORMAT, node, index * ITEM_SIZE + 1)
  expect(count >= 1 and count % 1 == 0)
  return timeMs, id, count, child
end

local function spliceItems(node, index, count, items)
  return string.sub(node, 1, index * ITEM_SIZE) .. items .. string.sub(node, (index + count) * ITEM_SIZE + 1)
end

-- The first item that is not before this time and id; or how many there are, if all are.
local function search(node, timeMs, id)
  local low, high = 0, #node / ITEM_SIZE
  -- New leases lapse last, so that end is tried first.
  local probe = high - 1
  while low < high do
    local itemMs, itemId = struct.unpack('<dd', node, probe * ITEM_SIZE + 1)
    if itemMs < timeMs or (itemMs == timeMs and itemId < id) then low = probe + 1 else high = probe end
    probe = (low + high - (low + high) % 2) / 2
  end
  return low
end

-- Writes a node that holds `count` ids, as two if it is too big. Returns the items that stand for it.
local function writeNode(record, tree, number, node, count)
  if #node > MAX_ITEMS * ITEM_SIZE then
    local half, countInHalf = MAX_ITEMS / 2, 0
    for index = 0, half - 1 do countInHalf = countInHalf + select(3, itemAt(node, index)) end
    tree.nodeCount = tree.nodeCount + 1
    return writeNode(record, tree, number, string.sub(node, 1, half * ITEM_SIZE), countInHalf)
      .. writeNode(record, tree, tree.nodeCount, string.sub(node, half * ITEM_SIZE + 1), count - countInHalf)
  end
  writeField(record, nodeField(tree, number), node ~= '' and node)
  if node == '' then return '' end
  local timeMs, id = itemAt(node, #node / ITEM_SIZE - 1)
  return struct.pack(ITEM_FORMAT, timeMs, id, count, number)
end

-- Adds an id below a row of items if `change` is 1, or removes it if -1. Returns the new row.
local function changeBelow(record, tree, node, timeMs, id, change, depth)
  local index = search(node, timeMs, id)
  local nearest = math.min(index, #node / ITEM_SIZE - 1)
  local _, nearestId, count, child = itemAt(node, nearest)
  if child ~= NO_CHILD then
    local below = changeBelow(record, tree, readNode(record, tree, child, depth), timeMs, id, change, depth + 1)
    return spliceItems(node, nearest, 1, writeNode(record, tree, child, below, count + change))
  end
  if change > 0 then return spliceItems(node, index, 0, struct.pack(ITEM_FORMAT, timeMs, id, 1, NO_CHILD)) end
  expect(nearestId == id)
  return spliceItems(node, nearest, 1, '')
end

local function sizeOfTree(tree)
  return tree.root == '' and 0 or select(3, itemAt(tree.root, 0))
end

local function lastTimeIn(tree)
  return (itemAt(tree.root, 0))
end

local function addToTree(record, tree, timeMs, id)
  writeField(record, timeField(tree, id), struct.pack('<d', timeMs))
  local size = sizeOfTree(tree)
  local top = size == 0 and struct.pack(ITEM_FORMAT, timeMs, id, 1, NO_CHILD)
    or changeBelow(record, tree, tree.root, timeMs, id, 1, 1)
  if size == 0 or #top > ITEM_SIZE then
    tree.nodeCount = tree.nodeCount + 1
    top = writeNode(record, tree, tree.nodeCount, top, size + 1)
  end
  tree.root = top
end

-- Nothing if the id is not there.
local function timeInTree(record, tree, id)
  local bytes = tree.root ~= '' and readField(record, timeField(tree, id))
  if not bytes then return end
  expect(#bytes == NUMBER_SIZE)
  return (struct.unpack('<d', bytes))
end

local function removeFromTree(record, tree, timeMs, id)
  writeField(record, timeField(tree, id), false)
  tree.root = changeBelow(record, tree, tree.root, timeMs, id, -1, 1)
end

-- The earliest time, and its id.
local function firstInTree(record, tree)
  local timeMs, id, _, child = itemAt(tree.root, 0)
  for depth = 1, MAX_DEPTH + 1 do
    if child == NO_CHILD then return timeMs, id end
    timeMs, id, _, child = itemAt(readNode(record, tree, child, depth), 0)
  end
end

-- How many ids have a time up to `untilMs`.
local function countInTreeBy(record, tree, untilMs)
  local node, index, depth, total = tree.root, 0, 0, 0
  while index * ITEM_SIZE < #node do
    local timeMs, _, count, child = itemAt(node, index)
    if timeMs <= untilMs then
      index, total = index + 1, total + count
    elseif child ~= NO_CHILD then
      node, index, depth = readNode(record, tree, child, depth + 1), 0, depth + 1
    else
      break
    end
  end
  expect(total <= sizeOfTree(tree))
  countSteps(record, depth * MAX_ITEMS / 16)
  return total
end
