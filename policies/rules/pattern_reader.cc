// Reads `read(_, _, < 200)`, `openat.read-only`, `@time` or `any`.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "broker/names.h"
#include "policies/rules/rule_reader.h"
#include "policies/vocabulary.h"

namespace tandem::rules {
namespace {

using broker::Kind;
using broker::Row;
using Is = Test::Is;

bool is_number(Kind kind) { return kind != Kind::None && kind <= Kind::Range; }

bool has_text(Kind kind) {
  return kind == Kind::Fd || kind == Kind::String || kind == Kind::StringList || kind == Kind::In ||
         kind == Kind::InVector || kind == Kind::InMessage;
}

bool can_differ(Kind kind) { return is_number(kind) || has_text(kind) || kind == Kind::InSockaddr; }

// Why an argument of this kind cannot be tested so, or nothing.
std::string_view misfit(const Test& test, Kind kind) {
  if (kind == Kind::None) return "does not exist, or is ignored by the kernel";
  if (test.is == Is::Like) return has_text(kind) ? "" : "is no path, payload or descriptor";
  if (!is_number(kind)) {
    const bool is_null_test = test.is == Is::Equal && test.number == 0;
    return is_null_test ? "" : "is a pointer: only NULL compares with it";
  }
  return is_wide(kind) || (test.number >= INT32_MIN && test.number <= UINT32_MAX)
             ? ""
             : "has only 32 bits";
}

class PatternReader {
 public:
  explicit PatternReader(Tokens& tokens) : tokens_(tokens) {}

  WrittenPattern read() {
    read_rows();
    const policies::Location where = tokens_.where();
    if (tokens_.skip("(") && !tokens_.skip(")")) {
      uint8_t arg = 0;
      do read_argument(arg++);
      while (tokens_.skip(","));
      tokens_.expect(")", "after the arguments of " + title_);
    }
    drop_rows_that_cannot_apply();
    return {std::move(pattern_), where, is_group_};
  }

 private:
  template <typename Wanted>
  void keep_rows(Wanted is_wanted) {
    for (const Row& row : broker::rows()) {
      if (pattern_.rows[index_of(row)] && !is_wanted(row)) pattern_.rows.reset(index_of(row));
    }
  }

  void read_rows() {
    const bool is_class = tokens_.skip("@");
    title_ = tokens_.word(is_class ? "a class such as time" : "a call, a @class or 'any'");
    is_group_ = is_class || title_ == "any";
    if (!is_group_) return read_call();
    if (is_class) policies::expect_known("class", title_, policies::class_names(), tokens_.where());
    for (const Row& row : broker::rows()) {
      pattern_.rows[index_of(row)] = !is_class || name_of(row.call_class) == title_;
    }
  }

  void read_call() {
    const std::span<const Row> rows = policies::rows_named(title_, tokens_.where());
    for (const Row& row : rows) pattern_.rows.set(index_of(row));
    if (!tokens_.skip(".")) return;
    const std::string_view operation = tokens_.word("an operation of " + title_);
    if (rows.size() == 1) tokens_.fail(title_ + " has no operations");
    keep_rows([operation](const Row& row) { return policies::operation_of(row) == operation; });
    if (pattern_.rows.none()) {
      tokens_.fail(
          policies::unknown("operation of " + title_, operation, policies::operation_names(rows)));
    }
  }

  void read_argument(uint8_t arg) {
    if (arg == broker::kMaxArgs) tokens_.fail("no call has more than six arguments");
    if (tokens_.skip("_")) return;
    if (tokens_.skip("~")) {
      pattern_.loose |= 1U << arg;
      return keep_rows_that_fit(arg, [](Kind kind) -> std::string_view {
        return can_differ(kind) ? "" : "is no input, so it cannot differ";
      });
    }
    Condition& condition = pattern_.conditions.emplace_back(Condition{arg, tokens_.skip("not")});
    do {
      const Test& test = condition.any_of.emplace_back(read_test());
      keep_rows_that_fit(arg, [&test](Kind kind) { return misfit(test, kind); });
    } while (tokens_.skip("or"));
  }

  template <typename Misfit>
  void keep_rows_that_fit(uint8_t arg, Misfit misfit_of) {
    std::string_view reason;
    keep_rows([&](const Row& row) { return (reason = misfit_of(row.args[arg].kind)).empty(); });
    if (pattern_.rows.none()) {
      tokens_.fail(fmt::format("argument {} of {} {}", arg + 1, title_, reason));
    }
  }

  Test read_test() {
    static constexpr std::array<std::pair<std::string_view, Is>, 5> kOperators{
        {{"<", Is::Less},
         {"<=", Is::AtMost},
         {">", Is::Greater},
         {">=", Is::AtLeast},
         {"has", Is::Having}}};
    if (tokens_.next().type == Token::Type::String) return {Is::Like, 0, tokens_.glob("")};
    for (const auto& [sign, is] : kOperators) {
      if (!tokens_.skip(sign)) continue;
      const int64_t number = read_bits();
      if (is == Is::Having && number == 0) tokens_.fail("every value has the flag 0");
      return {is, number};
    }
    return {Is::Equal, read_bits()};
  }

  int64_t read_bits() {
    int64_t bits = 0;
    do bits |= read_number();
    while (tokens_.skip("|"));
    return bits;
  }

  int64_t read_number() {
    if (tokens_.next().type != Token::Type::Word) {
      return tokens_.number("a number, a constant, a \"string\", _ or ~");
    }
    const std::string_view name = tokens_.take().text;
    if (const auto found = constants().find(name); found != constants().end()) return found->second;
    policies::Names names;
    for (const auto& [known, value] : constants()) names.push_back(known);
    tokens_.fail(policies::unknown("constant", name, names));
  }

  // The one value that the pattern allows an argument, if there is one.
  [[nodiscard]] std::optional<uint32_t> exact_value(uint8_t arg) const {
    const auto found = std::ranges::find(pattern_.conditions, arg, &Condition::arg);
    if (found == pattern_.conditions.end() || found->is_negated || found->any_of.size() != 1 ||
        found->any_of[0].is != Is::Equal) {
      return std::nullopt;
    }
    return static_cast<uint32_t>(found->any_of[0].number);
  }

  // So `fcntl(_, F_SETFD)` is judged as that operation, and not as all that fcntl can do.
  void drop_rows_that_cannot_apply() {
    std::optional<uint32_t> settled;  // The call whose later rows an earlier one hides.
    for (const Row& row : broker::rows()) {
      bool can_apply = settled != row.number;
      bool must_apply = true;
      for (const broker::Selector& selector : row.selectors) {
        if (selector.arg == broker::kNoArg) continue;
        const std::optional<uint32_t> value = exact_value(selector.arg);
        can_apply = can_apply && (!value || (*value & selector.mask) == selector.value);
        must_apply = must_apply && value.has_value();
      }
      if (!can_apply) pattern_.rows.reset(index_of(row));
      if (can_apply && must_apply) settled = row.number;
    }
    if (pattern_.rows.none()) tokens_.fail(fmt::format("no {} has these arguments", title_));
  }

  Tokens& tokens_;
  Pattern pattern_;
  std::string title_;
  bool is_group_ = false;
};

}  // namespace

WrittenPattern read_pattern(Tokens& tokens) { return PatternReader(tokens).read(); }

}  // namespace tandem::rules
