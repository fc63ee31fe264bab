#include "ghumvee/features/replay/build.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "ghumvee/features/replay/restore.h"
#include "ghumvee/formats/report/text.h"
#include "ghumvee/platform/base/programs.h"
#include "policies/rules/reader.h"

namespace tandem::replay {
namespace {

using Words = std::vector<std::string>;

// The arguments and the environment on a recorded stack.
std::array<Words, 2> lists_on(ByteView stack, uint64_t start) {
  std::array<Words, 2> lists;
  uint64_t at = sizeof(uint64_t);
  for (Words& list : lists) {
    for (; image::load<uint64_t>(stack, at) - start < stack.size(); at += sizeof(uint64_t)) {
      const ByteView rest = stack.subspan(image::load<uint64_t>(stack, at) - start);
      list.emplace_back(rest.begin(), std::ranges::find(rest, 0));
    }
    at += sizeof(uint64_t);
  }
  return lists;
}

// Sanitizers and Valgrind read options from left to right, so those that were there already win.
void add_options(Words& environment, const std::string& variable) {
  const std::string name = variable.substr(0, variable.find('=') + 1);
  const auto found = std::ranges::find_if(
      environment, [&](const std::string& other) { return other.starts_with(name); });
  if (found == environment.end()) {
    environment.push_back(variable);
  } else if (name.ends_with("_OPTIONS=") || name.ends_with("_OPTS=")) {
    *found = variable + ' ' + found->substr(name.size());
  }
}

rules::RuleSet with_built_in_rules(rules::RuleSet set) {
  const rules::RuleSet more = rules::read_rules({"asan", "ubsan", "msan", "tsan", "valgrind"});
  const auto append = [](auto& to, const auto& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  append(set.rules, more.rules);
  append(set.private_paths, more.private_paths);
  append(set.environment, more.environment);
  return set;
}

}  // namespace

std::string_view name_of(Finding::Kind kind) {
  constexpr std::array kNames{"report", "difference", "parted", "crash", "hang", "dropped"};
  return kNames.at(static_cast<size_t>(kind));
}

Build::Build(Words words, rules::RuleSet own_rules)
    : command(std::move(words)), rules(with_built_in_rules(std::move(own_rules))) {
  const std::optional<std::string> found = find_program(command.front());
  if (!found || !is_executable_file(*found)) {
    throw Error(fmt::format("cannot run {}: there is no such program, or it is not executable",
                            report::printable(command.front())));
  }
  executable = *found;
}

std::string Build::name() const {
  return report::printable(fmt::format("{}", fmt::join(command, " ")));
}

std::unique_ptr<Thread> Build::start(Sandbox& sandbox, const space::Replica& recorded,
                                     const recording::ProgramNote& program) const {
  // Its addresses are its own, so nothing is translated.
  static const space::Replica kNoWindow{.window = {broker::kPortableWindow.start},
                                        .lending_socket = {}};
  auto [arguments, environment] =
      lists_on(program.stacks.at(recorded.index), recorded.window.to_local(program.stack_pointer));
  if (arguments.empty()) arguments = {executable};
  Launch launch{command.size() == 1 ? arguments : command, executable, environment};
  // As in `valgrind ./server`.
  const bool ends_with_program = command.size() > 1 && command.back() != arguments.back() &&
                                 is_executable_file(find_program(command.back()).value_or(""));
  if (ends_with_program)
    launch.command.insert(launch.command.end(), arguments.begin() + 1, arguments.end());
  for (const std::string& variable : rules.environment) add_options(launch.environment, variable);

  auto thread = std::make_unique<Thread>(sandbox, kNoWindow, sandbox.spawn(launch, program),
                                         report::printable(executable));
  prepare_program(*thread, *code_files);
  return thread;
}

}  // namespace tandem::replay
