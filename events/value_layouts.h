// How a probe reads and tests values. It is C, for BPF and the daemon, and needs the __uN types.
#pragma once

enum { kMostValues = 8, kMostTexts = 2, kTextWords = 12, kMostTests = 8, kNoRegister = 0xffff };

// A value's address is base + index * scale + offset.
enum value_source {
  kTheAddress,    // As for a register or a constant.
  kAtTheAddress,  // In memory.
  kInField,       // At `offset` in a tracepoint's record.
  kFieldAddress,  // That of such a field, which is an array.
  kLocatedField,  // The address that such a field of the type __data_loc tells.
  kTheResult,     // Known only on return.
};

// A register does not tell the type of what it holds, and most often that is int.
enum value_sign { kUnsignedValue, kSignedValue, kIntIfItFits };

struct value_place {
  __s64 offset;
  __u16 base;  // Registers go by their offsets in struct pt_regs.
  __u16 index;
  __u8 scale;
  __u8 source;
  __u8 size;
  __u8 sign;
  __u32 text;  // If not 0, the value points to a string, which is read into texts[text - 1].
};

// How a value may stand to an operand.
enum value_relation { kIsLess = 1, kIsEqual = 2, kIsGreater = 4, kSharesBits = 8 };

struct value_test {
  __u64 number;
  __u64 text[kTextWords];
  __u64 text_mask[kTextWords];  // The bytes that are compared.
  __u8 value;                   // Its position.
  __u8 relations;               // One of them must hold.
  __u8 alternative;             // A bit. A hit is kept if all tests of one alternative pass.
};

struct value_reader {
  __u32 value_count;
  __u16 test_count;
  __u16 alternatives;  // The bits of all.
  struct value_place places[kMostValues];
  struct value_test tests[kMostTests];
};

struct probe_values {
  __u64 numbers[kMostValues];
  __u64 texts[kMostTexts][kTextWords];
};

static inline __attribute__((always_inline)) __u64 narrowed_value(const struct value_place* place,
                                                                  __u64 raw) {
  if (place->sign == kIntIfItFits) return raw >> 32 == 0 ? (__u64)(__s32)raw : raw;
  const int unused = (64 - 8 * place->size) & 63;
  return place->sign == kSignedValue ? (__u64)((__s64)(raw << unused) >> unused)
                                     : raw << unused >> unused;
}

static inline __attribute__((always_inline)) int relations_to_operand(
    const struct value_test* test, const struct value_place* place,
    const struct probe_values* values) {
  if (place->text != 0) {
    const __u64* text = values->texts[(place->text - 1) % kMostTexts];
    __u64 difference = 0;
    for (int i = 0; i < kTextWords; ++i)
      difference |= (text[i] ^ test->text[i]) & test->text_mask[i];
    return difference == 0 ? kIsEqual : kIsGreater;
  }
  const __u64 number = values->numbers[test->value % kMostValues];
  const __u64 flip = place->sign == kUnsignedValue ? 0 : 1ULL << 63;
  const int order = number == test->number                    ? kIsEqual
                    : (number ^ flip) < (test->number ^ flip) ? kIsLess
                                                              : kIsGreater;
  return order | ((number & test->number) != 0 ? kSharesBits : 0);
}

// The alternatives that the tests of the result rule out, or else those of the other values.
static inline __attribute__((always_inline)) __u32 failed_alternatives(
    const struct value_reader* reader, const struct probe_values* values, int of_result) {
  __u32 failed = 0;
  for (int i = 0; i < kMostTests && i < reader->test_count; ++i) {
    const struct value_test* test = &reader->tests[i];
    const struct value_place* place = &reader->places[test->value % kMostValues];
    if ((place->source == kTheResult) != of_result) continue;
    if ((relations_to_operand(test, place, values) & test->relations) == 0) {
      failed |= test->alternative;
    }
  }
  return failed;
}
