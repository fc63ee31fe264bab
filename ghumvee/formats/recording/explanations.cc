#include "ghumvee/formats/recording/explanations.h"

#include <filesystem>

#include "ghumvee/formats/report/text.h"

namespace tandem::recording {

Explanation explanation_of(const report::Divergence& divergence) {
  Explanation explanation{static_cast<uint8_t>(assess(divergence)), signature_of(divergence),
                          summary_of(divergence)};
  for (const report::Suspect& suspect : divergence.suspects) {
    Explanation::Suspect& copy = explanation.suspects.emplace_back();
    copy.descriptor = suspect.descriptor;
    if (suspect.peer) copy.peer = {*suspect.peer};
    copy.bytes = suspect.bytes;
    if (suspect.address_at) copy.address_at = {*suspect.address_at};
    copy.is_certain = suspect.is_certain ? 1 : 0;
  }
  return explanation;
}

void add_explanation(const Record& record, report::Divergence& divergence) {
  ByteView rest = record.payload;
  DivergenceNote note;
  unpack(rest, note);
  if (rest.empty()) return;
  const auto explanation = unpacked<Explanation>(rest);
  const auto assessment = std::min(static_cast<report::Assessment>(explanation.assessment),
                                   report::Assessment::Unknown);
  const auto plain = [](const std::string& text) {
    const bool is_plain =
        std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
    return is_plain ? text : report::printable(text);
  };
  divergence.recorded = {assessment, plain(explanation.signature), plain(explanation.summary)};
  for (const Explanation::Suspect& suspect : explanation.suspects) {
    report::Suspect& copy = divergence.suspects.emplace_back();
    copy.descriptor = suspect.descriptor;
    if (!suspect.peer.empty()) copy.peer = suspect.peer.front();
    copy.bytes = suspect.bytes;
    if (!suspect.address_at.empty())
      copy.address_at = std::min<uint64_t>(suspect.address_at.front(), copy.bytes.size());
    copy.is_certain = suspect.is_certain != 0;
  }
}

void add_explanation_ahead(const std::string& path, const Record& parting,
                           report::Divergence& divergence) try {
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return;
  Reader reader(path);
  while (const Record* record = reader.next()) {
    if (record->type == Type::Divergence && record->number >= parting.number &&
        record->tid == parting.tid)
      return add_explanation(*record, divergence);
  }
} catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  // The replay says so when it comes to the damage.
}

}  // namespace tandem::recording
