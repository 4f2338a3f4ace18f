#include <algorithm>
#include <cstring>
#include <memory>

#include "daemon/recorder/heap_ledger.h"
#include "daemon/sources/heap/heap_ring_reader.h"
#include "tests/fuzz/targets.h"

namespace oprof::fuzz {

void heap_ring(Bytes input) {
  struct Memory {
    HeapRing ring;
    std::uint64_t words[512];
  };
  const auto memory = std::make_unique<Memory>();
  const auto budget = std::make_shared<HeapBudget>(HeapBudget{1000});
  const auto log = std::make_shared<HeapLog>(HeapLog{.budget = budget});
  ByteReader in(input);
  memory->ring.protocol = kHeapProtocol;
  memory->ring.interval = in.read<std::uint32_t>();
  HeapRingReader reader(std::as_writable_bytes(std::span(memory.get(), 1)), log);
  const Bytes records = std::as_bytes(std::span(memory->words));
  const std::shared_ptr<HeapStack> stacks[] = {std::make_shared<HeapStack>(),
                                               std::make_shared<HeapStack>()};
  auto ledger = std::make_unique<HeapLedger>(budget);

  for (Nanoseconds round = 0; in.ok() && in.remaining() != 0; ++round) {
    const std::uint64_t tail = memory->ring.tail;
    const auto words = in.read<std::uint8_t>();
    // A stamp of 0 in the input stands for the right one.
    for (std::uint64_t position = tail; position < tail + 8U * words; position += 8) {
      const bool is_stamp = position % sizeof(HeapRecord) == 0;
      memory->words[position / 8 % 512] =
          in.read<std::uint64_t>() ^ (is_stamp ? heap_stamp(position) : 0);
    }
    memory->ring.head = tail + in.read<std::uint64_t>();
    memory->ring.lost_frees = in.read<std::uint8_t>();
    Batch batch{.time = {round * kSecond, (round + 1) * kSecond}};
    require(reader.read(batch, {.stack_depth = 8, .is_last = in.remaining() == 0}) <=
            records.size());
    for (const Sample& sample : batch.samples) {
      require(sample.raw.stack.data() >= records.data() &&
              sample.raw.stack.data() + sample.raw.stack.size() <= records.data() + records.size());
      require(sample.raw.time >= batch.time.begin && sample.raw.time <= batch.time.end);
      sample.heap->change.stack = stacks[sample.tid % 2];
    }
    batch.samples.clear();
    reader.release(0);
    for (; !log->changes.empty(); log->changes.pop_front()) ledger->apply(log->changes.front());

    std::uint64_t live = 0;
    std::uint64_t peak = 0;
    ledger->visit_live([&](HeapStack&, HeapAmount amount, bool) { live += amount.bytes; });
    ledger->visit_peak([&](HeapStack&, HeapAmount amount, bool) { peak += amount.bytes; });
    require(live <= peak && budget->used < 2 * budget->limit);
  }
  ledger.reset();
  require(budget->used == 0);
}

}  // namespace oprof::fuzz
