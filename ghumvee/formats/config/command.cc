#include "ghumvee/formats/config/command.h"

#include <algorithm>
#include <utility>

#include "ghumvee/platform/base/error.h"
#include "policies/bad_input.h"

namespace tandem::config {
namespace {

// Whether the next word is this flag's value, which "--replicas=2" and "-n2" hold themselves.
bool wants_next_word(const std::string& word, const std::vector<std::string>& flags) {
  const std::string flag = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
  if (std::ranges::count(flags, flag) == 0) {
    policies::Names long_flags(flags.begin(), flags.end());
    std::erase_if(long_flags, [](std::string_view name) { return !name.starts_with("--"); });
    throw policies::BadInput(
        {}, policies::unknown("option", word.substr(0, word.find('=')), long_flags));
  }
  if (word == flag + "=") throw policies::BadInput({flag}, "a value is missing");
  return word == flag && flag != "--help" && flag != "-h";
}

}  // namespace

std::vector<std::string> take_command(std::vector<std::string>& words,
                                      const std::vector<std::string>& flags) {
  auto word = words.begin();
  for (; word != words.end() && word->starts_with('-') && *word != "--"; ++word) {
    if (!wants_next_word(*word, flags)) continue;
    if (word + 1 == words.end() || word[1].starts_with("--")) {
      throw policies::BadInput({*word}, "a value is missing");
    }
    ++word;
  }
  std::vector<std::string> command(word != words.end() && *word == "--" ? word + 1 : word,
                                   words.end());
  words.erase(word, words.end());
  return command;
}

std::vector<std::string> words_of_command(std::string_view text) {
  std::vector<std::string> words;
  bool is_between_words = true;
  bool is_escaped = false;
  char quote = 0;
  for (const char letter : text) {
    const bool is_space =
        !is_escaped && quote == 0 && (letter == ' ' || letter == '\t' || letter == '\n');
    if (std::exchange(is_between_words, is_space) && !is_space) words.emplace_back();
    if (is_space) continue;
    if (std::exchange(is_escaped, false)) {
      words.back() += letter;
    } else if (letter == '\\' && quote != '\'') {
      is_escaped = true;
    } else if ((letter == '\'' || letter == '"') && (quote == 0 || quote == letter)) {
      quote = quote == 0 ? letter : '\0';
    } else {
      words.back().push_back(letter);
    }
  }
  if (quote != 0 || is_escaped) throw Error("an observer's command ends inside a quotation");
  if (words.empty()) throw Error("an observer's command is empty");
  return words;
}

}  // namespace tandem::config
