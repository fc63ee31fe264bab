#include <fmt/core.h>

#include <random>

#include "policies/diff.h"
#include "policies/presets.h"
#include "policies/show.h"
#include "policies/warnings.h"
#include "policies/writing.h"
#include "tests/unit/policies/support.h"

namespace tandem::policies {
namespace {

using broker::Class;
using broker::Route;
using broker::Row;
using broker::Runs;

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  size_t below(size_t bound) { return random_() % bound; }
  std::string pick(const Names& names) { return std::string(names[below(names.size())]); }

  // Grown piece by piece, keeping each piece that the reader accepts.
  std::string policy() {
    std::string text = "version: 1\nextends: " + pick(preset_names()) + "\nrules:\n";
    const auto try_adding = [&](const std::string& piece) {
      if (error_of([&] { from_text(text + piece); }) == "no error") text += piece;
    };
    for (int i = 0; i < 8; ++i) {
      const std::string route = pick(route_names());
      const std::string error = route == "deny" ? ", errno: " + pick({"EIO", "EPERM"}) : "";
      try_adding(fmt::format("- {{{}, route: {}{}}}\n", selection(), route, error));
    }
    try_adding("temporal: {threshold: 9, share: 0." + std::to_string(below(999999)) +
               ", window: {min: 5ms, max: 2s}, exempt: [{" + selection() + "}]}\n");
    return text;
  }

  // The same, with `log`, `kill`, exceptions and conditions.
  std::string policy_with_clauses() {
    std::string text = "version: 1\nextends: " + pick(preset_names()) + "\nrules:\n";
    for (int i = 0; i < 10; ++i) {
      const std::string picks = pick(
          {selection(), "classes: [open, filesystem], except: openat write, paths: /a/**",
           "calls: [openat, execve], kinds: none, paths: ['**/*.b', /a]", "calls: openat",
           "calls: socket, families: AF_INET", "classes: descriptor, types: [SOCK_RAW, SOCK_DGRAM]",
           "classes: memory, protection: PROT_EXEC", "calls: [ioctl, unshare]"});
      const std::string rule =
          fmt::format("- {{{}, route: {}}}\n", picks, pick(rule_route_names()));
      if (error_of([&] { from_text(text + rule); }) == "no error") text += rule;
    }
    return text;
  }

  std::string mutated(std::string text) {
    constexpr std::string_view kBytes = "[]{}:,-&*!|>'\"#%?\\<@` \t\n\n\r\x1b\xff";
    for (size_t edits = 1 + below(4); edits > 0; --edits) {
      text.replace(below(text.size()), below(3), below(2), kBytes[below(kBytes.size())]);
    }
    return text;
  }

 private:
  std::string selection() {
    const Row& row = broker::rows()[below(broker::rows().size())];
    std::string text = "classes: " + pick(class_names());
    if (below(2) == 0) {
      text = std::string("calls: ") + row.name;
      if (!operation_of(row).empty() && below(3) != 0) {
        text += ", operations: " + std::string(operation_of(row));
      }
    }
    if (below(2) == 0) text += ", kinds: [" + joined(names_of(1 + below(kAllKinds))) + "]";
    return text;
  }

  std::mt19937 random_;
};

// Stated apart from the code under test, from the rows alone.
void expect_safe(const Row& row, const broker::RowRoutes& routes) {
  SCOPED_TRACE(title_of(row));
  const Route fastest = std::ranges::min(routes.by_kind);
  const bool pinned = is_sensitive(row.call_class) || row.runs == Runs::Handler ||
                      (row.runs == Runs::Everywhere && row.call_class != Class::Advice &&
                       row.act != broker::Act::ChangeWord);
  const bool moves_bytes = row.call_class == Class::Read || row.call_class == Class::Write;
  EXPECT_TRUE(!pinned || (fastest >= Route::Lockstep && routes.temporal == 0));
  EXPECT_TRUE(row.runs != Runs::Never || (fastest == Route::Deny && routes.error == row.error));
  EXPECT_TRUE(!moves_bytes || routes.route(bit_of(broker::FdKind::Proc)) >= Route::Lockstep);
  EXPECT_TRUE(can_defer(row) || std::ranges::count(routes.by_kind, Route::Deferred) == 0);
  EXPECT_EQ(routes.error != 0, routes.route(kAllKinds) == Route::Deny);
  EXPECT_EQ(routes.temporal & bit_of(broker::FdKind::Proc), 0);
  EXPECT_TRUE(routes.temporal == 0 || routes.route(routes.temporal) == Route::Lockstep);
  EXPECT_TRUE(takes_descriptor(row) || routes.route(kAllKinds) == fastest);
}

TEST(Properties, EveryPolicyIsSafeAndShowsAsItself) {
  for (unsigned seed = 0; seed < 100 && !HasFailure(); ++seed) {
    const std::string text = Generator(seed).policy();
    SCOPED_TRACE(text);
    const Definition definition = read_policy_text(text, "p.yaml");
    const Policy policy = compile(definition);
    for (const Row& row : broker::rows()) expect_safe(row, policy.routes[index_of(row)]);
    EXPECT_TRUE(same(from_text(show(definition)), policy));
  }
}

TEST(Properties, SoIsEveryPolicyWithClauses) {
  for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed) {
    const std::string text = Generator(seed).policy_with_clauses();
    SCOPED_TRACE(text);
    const Definition definition = read_policy_text(text, "p.yaml");
    const Policy policy = compile(definition);
    for (const Row& row : broker::rows()) expect_safe(row, policy.routes[index_of(row)]);
    for (const auto& [row, clauses] : policy.clauses)
      EXPECT_GE(std::ranges::min(policy.routes[index_of(*row)].by_kind), Route::Lockstep);
    EXPECT_EQ(diff(from_text(show(definition)), policy), "no difference\n");
    for (const std::string& warning : warnings_about(definition))
      EXPECT_TRUE(warning.starts_with("p.yaml:")) << warning;
  }
}

TEST(Properties, DamagedTextLoadsOrFailsWithALineOnOnePrintableLine) {
  Generator generator(1);
  for (int i = 0; i < 1500 && !HasFailure(); ++i) {
    const std::string text = generator.mutated(std::string(presets()[i % presets().size()].text));
    const std::string message = error_of([&] { from_text(text); });
    EXPECT_TRUE(message == "no error" || (message.starts_with("p.yaml:") && isdigit(message[7])))
        << message << "\n"
        << text;
    EXPECT_EQ(message, printable(message));
  }
}

}  // namespace
}  // namespace tandem::policies
