#include "policies/rules/tokens.h"

#include <fmt/core.h>

#include <array>
#include <cctype>
#include <charconv>
#include <utility>

#include "policies/text_file.h"

namespace tandem::rules {
namespace {

using policies::BadInput;
using policies::in_quotes;
using Type = Token::Type;

constexpr size_t kLongestString = 4096;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
constexpr std::string_view kEscaped = "\n\r\t\\\"*?";
constexpr std::string_view kEscapes = "nrt\\\"*?";
constexpr std::array<std::string_view, 13> kSigns{"->", "<=", ">=", "<", ">", "(", ")",
                                                  ",",  ":",  ".",  "|", "~", "@"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

size_t word_length(std::string_view text) {
  size_t length = 0;
  while (length < text.size() && !text.substr(length).starts_with("->") &&
         (std::isalnum(static_cast<unsigned char>(text[length])) != 0 || text[length] == '_' ||
          text[length] == '-')) {
    ++length;
  }
  return length;
}

template <typename Number>
bool parse_whole(std::string_view digits, Number& number, int base) {
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base);
  return error == std::errc() && end == digits.end();
}

}  // namespace

Tokens::Tokens(std::string_view text, std::string source)
    : rest_(text), source_(std::move(source)) {
  policies::expect_within_limit(text, source_);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    fail("this is UTF-16; save the file as UTF-8");
  }
  if (text.starts_with(kByteOrderMark)) rest_.remove_prefix(kByteOrderMark.size());
  next_ = scan();
}

Token Tokens::take() {
  last_ = next_;
  next_ = scan();
  return last_;
}

Token Tokens::take(Type type, std::string_view wanted) {
  if (next_.type != type) mismatch(wanted);
  return take();
}

bool Tokens::skip(std::string_view text) {
  if (!is_at(text)) return false;
  take();
  return true;
}

void Tokens::expect(std::string_view text, std::string_view purpose) {
  if (skip(text)) return;
  const std::string found = next_.type == Type::End ? "the end of the file" : in_quotes(next_.text);
  fail(fmt::format("expected '{}' {}, not {}", text, purpose, found));
}

std::string_view Tokens::word(std::string_view wanted) { return take(Type::Word, wanted).text; }

int64_t Tokens::number(std::string_view wanted) {
  std::string_view digits = take(Type::Number, wanted).text;
  const bool is_negative = digits.starts_with('-');
  digits.remove_prefix(is_negative ? 1 : 0);
  const int base = digits.starts_with("0x") ? 16 : digits.starts_with('0') ? 8 : 10;
  digits.remove_prefix(base == 16 ? 2 : 0);
  uint64_t magnitude = 0;
  if (!parse_whole(digits, magnitude, base) || (is_negative && magnitude > 1ULL << 63U)) {
    fail(in_quotes(last_.text) + " is no 64-bit number such as 200, -1, 0x1f or 0644");
  }
  return static_cast<int64_t>(is_negative ? -magnitude : magnitude);
}

// Calls `sink(byte, is_wildcard)`.
template <typename Sink>
void Tokens::decode(std::string_view quoted, Sink sink) const {
  for (size_t at = 1; at + 1 < quoted.size(); ++at) {
    uint8_t byte = 0;
    if (quoted[at] != '\\') {
      sink(quoted[at], quoted[at] == '*' || quoted[at] == '?');
    } else if (const size_t escape = kEscapes.find(quoted[++at]); escape != kEscapes.npos) {
      sink(kEscaped[escape], false);
    } else if (quoted[at] == 'x' && parse_whole(quoted.substr(at + 1, 2), byte, 16)) {
      sink(static_cast<char>(byte), false);
      at += 2;
    } else {
      fail(fmt::format(R"(unknown escape {}; expected \n, \r, \t, \\, \", \*, \? or \x1f)",
                       in_quotes(quoted.substr(at - 1, 2))));
    }
  }
}

std::string Tokens::string(std::string_view wanted) {
  std::string bytes;
  decode(take(Type::String, wanted).text, [&bytes](char byte, bool) { bytes += byte; });
  if (bytes.find('\0') != std::string::npos) fail("this text cannot hold a NUL character");
  return bytes;
}

Glob Tokens::glob(std::string_view wanted) {
  Glob glob;
  decode(take(Type::String, wanted).text, [&glob](char byte, bool is_wildcard) {
    is_wildcard ? glob.add_wildcard(byte) : glob.add_byte(byte);
  });
  return glob;
}

std::string_view Tokens::text_since(const Token& first) const {
  return {first.text.begin(), last_.text.end()};
}

void Tokens::fail(std::string_view cause) const { throw BadInput(where(), cause); }

void Tokens::mismatch(std::string_view wanted) const {
  if (next_.type == Type::End) fail(fmt::format("expected {}, not the end of the file", wanted));
  throw BadInput({source_, next_.line},
                 fmt::format("expected {}, not {}", wanted, in_quotes(next_.text)));
}

void Tokens::skip_blanks() {
  while (!rest_.empty()) {
    size_t length = 1;
    if (rest_[0] == '#') {
      length = std::min(rest_.find_first_of("\r\n"), rest_.size());
    } else if (rest_[0] == '\n' || rest_[0] == '\r') {
      length = rest_.starts_with("\r\n") ? 2 : 1;
      ++line_;
    } else if (rest_.starts_with(kNoBreakSpace)) {
      length = kNoBreakSpace.size();
    } else if (rest_[0] != ' ' && rest_[0] != '\t') {
      return;
    }
    rest_.remove_prefix(length);
  }
}

size_t Tokens::string_length() const {
  bool is_escaped = false;
  for (size_t at = 1; at < rest_.size() && rest_[at] != '\n' && rest_[at] != '\r'; ++at) {
    if (at > kLongestString + 1) {
      throw BadInput({source_, line_}, fmt::format("a string has over {} bytes", kLongestString));
    }
    if (rest_[at] == '"' && !is_escaped) return at + 1;
    is_escaped = rest_[at] == '\\' && !is_escaped;
  }
  throw BadInput({source_, line_}, "this quote is not closed on its line");
}

Token Tokens::scan() {
  skip_blanks();
  const auto cut = [this](Type type, size_t length) {
    const Token token{type, rest_.substr(0, length), line_};
    rest_.remove_prefix(length);
    return token;
  };
  if (rest_.empty()) return cut(Type::End, 0);
  if (rest_[0] == '"') return cut(Type::String, string_length());
  for (const std::string_view sign : kSigns) {
    if (rest_.starts_with(sign)) return cut(Type::Sign, sign.size());
  }
  if (const size_t length = word_length(rest_); length != 0) {
    return cut(is_digit(rest_[0]) || rest_[0] == '-' ? Type::Number : Type::Word, length);
  }
  const bool is_quote = rest_[0] == '\'' || rest_.starts_with("\u201c");
  throw BadInput({source_, line_}, is_quote ? "strings take straight double quotes: \""
                                            : "stray character " + in_quotes(rest_.substr(0, 1)));
}

std::string literal_of(std::string_view bytes, bool escapes_wildcards) {
  std::string text = "\"";
  for (const char byte : bytes) {
    const bool stays = !escapes_wildcards && (byte == '*' || byte == '?');
    const size_t escape = stays ? kEscaped.npos : kEscaped.find(byte);
    text += escape == kEscaped.npos ? policies::printable({&byte, 1})
                                    : std::string{'\\', kEscapes[escape]};
  }
  return text + '"';
}

}  // namespace tandem::rules
