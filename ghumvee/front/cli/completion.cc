#include <fmt/format.h>

#include <algorithm>

#include "ghumvee/front/cli/command.h"
#include "policies/presets.h"

namespace tandem::cli {
namespace {

// The rest of the function, after its tables. Their keys are commands such as "tandem ctl stop",
// but the keys of `values` also have a flag at the end.
constexpr std::string_view kCompleter = R"sh(
  local current=${COMP_WORDS[COMP_CWORD]} command=tandem flag='' word at
  for ((at = 1; at < COMP_CWORD; at++)); do
    word=${COMP_WORDS[at]}
    if [[ $flag ]]; then
      [[ $word == = ]] || flag=''
    elif [[ ${values[$command $word]+set} ]]; then
      flag=$word
    elif [[ ${flags[$command $word]+set} ]]; then
      command+=" $word"
    elif [[ ${runs[$command]+set} && ($word == -- || $word != -*) ]]; then
      [[ $word != -- ]] || ((at += 1))
      if declare -F _command_offset >/dev/null; then
        _command_offset "$at"
      elif ((at == COMP_CWORD)); then
        mapfile -t COMPREPLY < <(compgen -c -- "$current")
      fi
      return
    fi
  done

  local offer=${words[$command]}
  [[ $current != -* ]] || offer=${flags[$command]}
  [[ -z $flag ]] || offer=${values[$command $flag]}
  [[ $current != = ]] || current=''
  mapfile -t COMPREPLY < <(compgen -W "$offer" -- "$current")
}
complete -o default -F _tandem tandem
)sh";

// A placeholder in lower case, such as "stop|audit", lists the values. Else bash offers files.
std::string values_of(const Parameter& parameter) {
  if (parameter.name == "--policy" || parameter.name == "--extends" || parameter.name == "POLICY")
    return fmt::format("{}", fmt::join(policies::preset_names(), " "));
  std::string words = parameter.placeholder;
  if (std::ranges::any_of(words, ::isupper)) return "";
  std::ranges::replace(words, '|', ' ');
  return words;
}

struct Tables {
  void add(const std::string& path, const Command& command) {
    std::string own_words;
    std::string own_flags = "--help";
    for (const Parameter& parameter : command.parameters) {
      if (!parameter.is_flag()) {
        own_words += values_of(parameter);
        continue;
      }
      own_flags += ' ' + parameter.name;
      if (parameter.takes == Parameter::Takes::Nothing) continue;
      values += entry(path + ' ' + parameter.name, values_of(parameter));
      if (parameter.letter != 0)
        values += entry(path + " -" + parameter.letter, values_of(parameter));
    }
    for (const Command& inner : command.subcommands) {
      own_words += (own_words.empty() ? "" : " ") + inner.name;
      add(path + ' ' + inner.name, inner);
    }
    words += entry(path, own_words);
    flags += entry(path, own_flags);
    if (command.takes_program) runs += entry(path, "");
  }

  static std::string entry(const std::string& key, const std::string& value) {
    return fmt::format("    ['{}']='{}'\n", key, value);
  }

  std::string words;
  std::string flags;
  std::string values;
  std::string runs;
};

}  // namespace

std::string bash_completion(const Command& tandem) {
  Tables tables;
  tables.add(tandem.name, tandem);
  return fmt::format(
      "# shellcheck shell=bash\n_tandem() {{\n  local -A words=(\n{}  ) flags=(\n{}  ) values=(\n"
      "{}  ) runs=(\n{}  ){}",
      tables.words, tables.flags, tables.values, tables.runs, kCompleter);
}

}  // namespace tandem::cli
