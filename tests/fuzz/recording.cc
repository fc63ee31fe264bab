// The reader of recordings, and all that prints from it.
#include <algorithm>

#include "broker/call_table.h"
#include "ghumvee/formats/recording/call_text.h"
#include "ghumvee/formats/recording/encoder.h"
#include "ghumvee/formats/recording/explanations.h"
#include "ghumvee/formats/recording/trace.h"
#include "ghumvee/formats/report/divergence_text.h"
#include "tests/fuzz/fuzz.h"

namespace tandem::fuzz {
namespace {

using recording::Bytes;
using recording::Type;

// No mutation gets past the checksums, so most inputs are taken for records and packed properly.
Bytes file_of_records(FuzzedDataProvider& input) {
  Bytes file;
  uint32_t blocks = 0;
  const auto append = [&](recording::ByteView bytes) {
    file.insert(file.end(), bytes.begin(), bytes.end());
  };
  append(recording::bytes_of(recording::FileHeader{}));
  recording::Encoder encoder([&](const std::shared_ptr<const recording::Block>& block) {
    append(recording::bytes_of(block->header(blocks++)));
    append(block->frame);
  });
  recording::RunNote run{{"unknown here"}, {"program"}, "", {{}}};
  for (int row = 0; row < 3; ++row) {
    run.calls.push_back(recording::name_in_recording(
        broker::rows()[input.ConsumeIntegral<uint16_t>() % broker::rows().size()]));
  }
  encoder.add({.type = Type::Run}, packed(run));
  encoder.add({.type = Type::Program, .value = 1}, packed(recording::ProgramNote{}));
  while (input.remaining_bytes() > 0) {
    const auto small = [&](uint8_t most) { return input.ConsumeIntegralInRange<uint8_t>(0, most); };
    const std::string payload = input.ConsumeRandomLengthString();
    encoder.add({.domain = small(1),
                 .task = small(1),
                 .row = small(4),
                 .type = static_cast<Type>(input.ConsumeBool() ? small(4) : 64 + small(18)),
                 .flags = small(7),
                 .value = input.ConsumeIntegral<int64_t>()},
                Bytes(payload.begin(), payload.end()));
  }
  encoder.flush();
  return file;
}

void read_notes(const Bytes& file) {
  recording::Reader reader(file_with(file), "input");
  std::ignore = reader.blocks().flags_ahead();
  while (const recording::Record* record = reader.next()) {
    if (record->type == Type::Enter)
      recording::path_in(recording::without_addresses(call_in(*record)));
    if (record->type == Type::Program) std::ignore = record->note<recording::ProgramNote>();
    if (record->type == Type::Rewrite) std::ignore = record->note<recording::RewriteNote>();
    if (record->type != Type::Divergence) continue;
    report::Divergence divergence = reader.divergence_in(record->note<recording::DivergenceNote>());
    add_explanation(*record, divergence);
    divergence_lines(divergence);
  }
  std::ignore = reader.shortfall();
}

void print_trace(const Bytes& file, bool is_json) {
  recording::Reader reader(file_with(file), "input");
  std::array<char, 1 << 16> text{};
  const std::unique_ptr<std::FILE, decltype(&std::fclose)> out(
      fmemopen(text.data(), text.size(), "w"), std::fclose);
  recording::trace(reader, {.filter = {}, .is_json = is_json}, out.get());
  require(std::ranges::all_of(text,
                              [](char letter) {
                                return letter == 0 || letter == '\n' ||
                                       (letter >= ' ' && letter <= '~');
                              }),
          "a trace is plain text");
}

}  // namespace

void try_input(std::span<const uint8_t> bytes) {
  FuzzedDataProvider input(bytes.data(), bytes.size());
  const bool is_file = bytes.size() > 1 && bytes[0] == 'T' && bytes[1] == 'A';
  const Bytes file = is_file ? Bytes(bytes.begin(), bytes.end()) : file_of_records(input);
  for (int use = 0; use < 3; ++use) {
    try {
      use == 0 ? read_notes(file) : print_trace(file, use == 1);
    } catch (const Error&) {
      continue;  // A clear refusal is the right answer to most inputs.
    }
  }
}

}  // namespace tandem::fuzz
