#include "ghumvee/formats/report/assessment.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "ghumvee/formats/report/comparison.h"
#include "ghumvee/formats/report/text.h"

namespace tandem::report {
namespace {

struct AssessmentWords {
  std::string_view name;
  std::string_view advice;
};

constexpr auto kAssessments = std::to_array<AssessmentWords>({
    {"attack", "treat this as an attack, and find the fault that let it in"},
    {"address-leak", "mend the leak, or see --addresses and --logs if it is meant"},
    {"heap-error", "mend the program's use of that block"},
    {"layout-dependence", "if honest input causes this, let `tandem fit` find settings that suit"},
    {"timeout", "nothing has differed, so look at the load, or raise --rendezvous-timeout"},
    {"unknown", "read the backtraces, and treat it as an attack if one client keeps causing it"},
});
static_assert(kAssessments.size() == kAssessmentCount);

const AssessmentWords& words_for(Assessment assessment) {
  return kAssessments.at(static_cast<size_t>(assessment));
}

std::string with_article(const Divergence& divergence, int replica) {
  return (replica == divergence.leader ? "the " : "") + divergence.role_of(replica);
}

std::string story_of(const Divergence& divergence, const ForeignAddress& address) {
  constexpr std::array kUses{"jumped to", "used", "gave the kernel", "was sent"};
  const bool is_input = address.use == ForeignAddress::Use::Input;
  return fmt::format(
      "{} {} an address that is {} in {}",
      is_input ? "the program" : with_article(divergence, address.met_by),
      kUses.at(static_cast<size_t>(address.use)),
      address.place.empty() ? "valid only" : fmt::format("`{}`", printable(address.place)),
      with_article(divergence, address.owner));
}

std::string story_of_offender(const Divergence& divergence) {
  const auto account = std::ranges::find(divergence.accounts, true, &Account::has_failed);
  if (account == divergence.accounts.end()) return {};
  return fmt::format("{} {}", with_article(divergence, account->replica),
                     printable(account->happened));
}

std::string story_of(const Divergence& divergence, Assessment assessment) {
  if (divergence.foreign_address) return story_of(divergence, *divergence.foreign_address);
  if (assessment == Assessment::HeapError && divergence.heap_error)
    return std::string(divergence.heap_error->sentence());
  const broker::Row* row = Comparison(divergence).row();
  const std::string call = row == nullptr ? "" : fmt::format(" at {}", row->name);
  if (assessment == Assessment::AddressLeak)
    return "the program let out an address of its own" + call;
  if (std::string story = story_of_offender(divergence); !story.empty()) return story;
  return assessment == Assessment::LayoutDependence
             ? "the replicas parted" + call + ", though only their addresses differ"
             : "the replicas parted" + call;
}

std::string source_of(const Divergence& divergence) {
  if (divergence.suspects.empty()) return {};
  const Suspect& suspect = divergence.suspects.front();
  if (!suspect.peer && !suspect.address_at && !suspect.is_client &&
      suspect.descriptor != STDIN_FILENO)
    return {};
  const std::string sender =
      suspect.peer ? suspect.peer->text() : fmt::format("descriptor {}", suspect.descriptor);
  if (suspect.address_at) {
    return fmt::format("; these bytes came from {}, at offset {} of {} input", sender,
                       *suspect.address_at, suspect.is_latest ? "its last" : "an earlier");
  }
  return fmt::format(
      "; the {} came from {}",
      suspect.is_certain ? "input that caused it" : "input that most likely caused it", sender);
}

}  // namespace

Assessment assess(const Divergence& divergence) {
  if (divergence.recorded) return divergence.recorded->assessment;
  const Reason reason = divergence.reason;
  if (reason == Reason::Violation || divergence.foreign_address) return Assessment::Attack;
  if (divergence.heap_error) return Assessment::HeapError;
  if (reason == Reason::Timeout) return Assessment::Timeout;
  if (divergence.leaks_address) return Assessment::AddressLeak;
  const bool is_programs_act =
      reason == Reason::Call || reason == Reason::Arguments || reason == Reason::SharedFile;
  return is_programs_act && divergence.differs_only_in_layout ? Assessment::LayoutDependence
                                                              : Assessment::Unknown;
}

std::string_view name_of(Assessment assessment) { return words_for(assessment).name; }

std::string summary_of(const Divergence& divergence) {
  if (divergence.recorded) return divergence.recorded->summary;
  const Assessment assessment = assess(divergence);
  const bool has_source = assessment != Assessment::Timeout && !divergence.has_outside_cause;
  return fmt::format("{}{}; {}", story_of(divergence, assessment),
                     has_source ? source_of(divergence) : "",
                     divergence.has_outside_cause
                         ? "look for who sent the signal, such as the kernel when memory is short"
                         : words_for(assessment).advice);
}

}  // namespace tandem::report
