// `tandem replay --variant`: which builds crash or differ on a recording.
#include <fmt/core.h>

#include <list>

#include "ghumvee/features/replay/player.h"
#include "ghumvee/features/replay/replay.h"
#include "ghumvee/features/replay/unlike_run.h"
#include "ghumvee/formats/report/output.h"

namespace tandem::replay {
namespace {

struct Variant {
  Variant(Player& player, const recording::RunNote& recorded, Build build)
      : run(player.sandbox(), recorded, std::move(build),
            [this](const Finding& finding) { findings.try_emplace(finding.kind, finding); }) {}

  std::map<Finding::Kind, Finding> findings;  // The first of each kind.
  UnlikeRun run;
};

std::string verdict_on(const Variant& variant) {
  using enum Finding::Kind;
  const auto has = [&](Finding::Kind kind) { return variant.findings.contains(kind); };
  std::string text = fmt::format("{}: {}\n", variant.run.build().name(),
                                 has(Crash)                 ? "crashes"
                                 : has(Hang)                ? "hangs"
                                 : variant.findings.empty() ? "agrees"
                                                            : "differs");
  std::multimap<uint64_t, const Finding*> in_order;
  for (const auto& [kind, finding] : variant.findings) in_order.emplace(finding.record, &finding);
  for (const auto& [record, finding] : in_order) {
    for (const std::string& line : finding_lines(fmt::format("thread {}", finding->tid), *finding))
      text += "  " + line + '\n';
  }
  if (const uint64_t count = variant.run.count(Difference); count > 1)
    text += fmt::format("  {} of its calls differ in all\n", count);
  return text;
}

}  // namespace

int judge_variants(const Request& request) {
  recording::Reader reader(request.file);
  std::string verdicts;
  bool all_agree = true;
  {
    Player player(reader, request.shows_progress);
    std::list<Variant> variants;
    for (const std::string& path : request.variants) {
      const bool is_here = path.find('/') == std::string::npos && access(path.c_str(), X_OK) == 0;
      variants.emplace_back(player, reader.run(),
                            Build({is_here ? "./" + path : path}, request.rules));
    }
    while (const Record* record = player.next()) {
      for (Variant& variant : variants) variant.run.follow(*record);
    }
    for (const Variant& variant : variants) {
      verdicts += verdict_on(variant);
      all_agree = all_agree && variant.findings.empty();
    }
  }
  if (!reader.status()) report::say({reader.shortfall() + "; the replay ends there"});
  checked(std::fputs(verdicts.c_str(), stdout), "write the verdicts");
  checked(std::fflush(stdout), "write the verdicts");
  return all_agree ? 0 : kDiverged;
}

}  // namespace tandem::replay
