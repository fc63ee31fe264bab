// The text of a rule file as words, numbers, strings and signs. Everything here throws BadInput.
#pragma once

#include <string>
#include <string_view>

#include "policies/bad_input.h"
#include "policies/rules/pattern.h"

namespace tandem::rules {

struct Token {
  enum class Type : uint8_t { Word, Number, String, Sign, End };

  Type type = Type::End;
  std::string_view text;  // As written, with its quotes.
  int line = 1;
};

// Line breaks mean no more than blanks. The text must outlive this.
class Tokens {
 public:
  Tokens(std::string_view text, std::string source);

  [[nodiscard]] const Token& next() const { return next_; }
  [[nodiscard]] bool is_at(std::string_view text) const { return next_.text == text; }
  Token take();
  // Takes the next token if it is this one.
  bool skip(std::string_view text);
  void expect(std::string_view text, std::string_view purpose);

  // Each says in its error what it `wanted`.
  std::string_view word(std::string_view wanted);
  int64_t number(std::string_view wanted);
  std::string string(std::string_view wanted);
  Glob glob(std::string_view wanted);

  // From `first` to the token that was taken last.
  [[nodiscard]] std::string_view text_since(const Token& first) const;

  // These two point at the token that was taken last.
  [[nodiscard]] policies::Location where() const { return {source_, last_.line}; }
  [[noreturn]] void fail(std::string_view cause) const;
  // This one points at the next token.
  [[noreturn]] void mismatch(std::string_view wanted) const;

 private:
  Token take(Token::Type type, std::string_view wanted);
  void skip_blanks();
  Token scan();
  [[nodiscard]] size_t string_length() const;
  template <typename Sink>
  void decode(std::string_view quoted, Sink sink) const;

  std::string_view rest_;
  std::string source_;
  int line_ = 1;
  Token last_;
  Token next_;
};

// A string that reads back as these bytes.
std::string literal_of(std::string_view bytes, bool escapes_wildcards = true);

}  // namespace tandem::rules
