// The keys by which a rule picks rows: calls, classes, except, operations and kinds.
#include <fmt/core.h>

#include <algorithm>

#include "policies/definition.h"
#include "policies/values.h"
#include "policies/writing.h"

namespace tandem::policies {
namespace {

using broker::FdKind;
using broker::FdKinds;
using broker::Route;
using broker::Row;
using yaml::Node;

std::span<const Node> names_under(const Node& rule, std::string_view key) {
  const Node* names = rule.find(key);
  return names == nullptr ? std::span<const Node>() : names->one_or_more();
}

bool can_run(const Row& row) { return row.runs != broker::Runs::Never; }

// Names the operations of the culprit's call that can leave lockstep, if it has any.
std::string operations_hint(const Row& culprit) {
  Names harmless;
  for (const Row& row : rows_of(culprit.name)) {
    if (can_run_in_process(row)) add_once(harmless, operation_of(row));
  }
  return harmless.empty() ? "" : "; with 'operations' you can pick " + one_of(harmless);
}

class Selection {
 public:
  Selection(const Node& rule, Route route, const Condition* condition)
      : route_(route), condition_(condition), operations_(names_under(rule, "operations")) {
    const auto calls = names_under(rule, "calls");
    const auto classes = names_under(rule, "classes");
    if (calls.empty() && classes.empty()) rule.fail("a rule needs 'calls' or 'classes'");
    if (!operations_.empty() && !classes.empty()) {
      rule.at("operations").fail("'operations' goes with 'calls', not with 'classes'");
    }
    read_kinds(names_under(rule, "kinds"));
    check_operations(calls);
    for (const Node& call : calls) add_call(call);
    for (const Node& name : classes) add_class(name);
    for (const Row* row : read_exceptions(rule)) picked_[index_of(*row)] = false;
  }

  // Each row once, however often the rule names it.
  [[nodiscard]] std::vector<Target> targets() const {
    std::vector<Target> result;
    for (const Row& row : broker::rows()) {
      if (picked_[index_of(row)]) result.push_back({&row, kinds_for(row)});
    }
    return result;
  }

 private:
  static std::span<const Row> read_call(const Node& call) {
    return rows_named(call.text("the name of a call"), call.where());
  }

  void read_kinds(std::span<const Node> names) {
    if (names.empty()) return;
    Names known = kind_names();
    known.push_back(kNonSocket);
    kinds_ = 0;
    for (const Node& name : names) {
      const size_t kind = yaml::choice(name, "descriptor kind", known);
      kinds_ |= known[kind] == kNonSocket ? kAllKinds & ~bit_of(FdKind::Socket) : 1U << kind;
      if (static_cast<FdKind>(kind) == FdKind::Proc) proc_ = &name;
    }
  }

  void check_operations(std::span<const Node> calls) const {
    if (operations_.empty()) return;
    Names known;
    for (const Node& call : calls) {
      const Names own = operation_names(read_call(call));
      if (own.empty()) call.fail(call.scalar + " has no operations; give it a rule of its own");
      for (const std::string_view name : own) add_once(known, name);
    }
    for (const Node& operation : operations_) yaml::choice(operation, "operation", known);
  }

  // A row without descriptors gets one route for all kinds, which spares the monitor a lookup.
  [[nodiscard]] FdKinds kinds_for(const Row& row) const {
    if (takes_descriptor(row)) return kinds_;
    return (kinds_ & bit_of(FdKind::None)) != 0 ? kAllKinds : 0;
  }

  [[nodiscard]] bool has_operation(const Row& row) const {
    return operations_.empty() ||
           std::ranges::count(operations_, operation_of(row), &Node::scalar) > 0;
  }

  [[nodiscard]] bool fits_condition(const Row& row) const {
    return condition_ == nullptr || subject_of(row) == condition_->subject;
  }

  [[noreturn]] void refuse_condition(const Node& name) const {
    Rows fitting;
    for (const Row& row : broker::rows()) {
      if (fits_condition(row)) fitting.push_back(&row);
    }
    name.fail(fmt::format("'{}' is not for {}, only for {}", condition_->keys().front().first,
                          name.scalar, listed(fitting)));
  }

  void add_call(const Node& call) {
    std::vector<const Row*> rows;
    for (const Row& row : read_call(call)) {
      if (has_operation(row) && !is_refused_variant(row)) rows.push_back(&row);
    }
    if (rows.empty()) call.fail(call.scalar + " has none of this rule's operations");
    if (std::ranges::none_of(rows, [&](const Row* row) { return kinds_for(*row) != 0; })) {
      call.fail(call.scalar + " takes no descriptor, so this rule's 'kinds' never match it");
    }
    // A rule that names a whole call does not mean its refused operations, so those are no error.
    const bool runs = std::ranges::any_of(rows, [](const Row* row) { return can_run(*row); });
    if (runs && !fits_condition(*rows.front())) refuse_condition(call);
    for (const Row* row : rows) {
      if (can_run(*row) || !runs || !operations_.empty()) check_route(*row, call);
      if (can_run(*row) || route_ == Route::Deny) add(*row);
    }
  }

  void check_route(const Row& row, const Node& call) const {
    if (!can_run(row) && route_ != Route::Deny) {
      call.fail(fmt::format("{} is refused under every policy: {}", title_of(row), row.note));
    }
    if (!is_in_process(route_)) return;
    if (!can_run_in_process(row)) {
      call.fail(fmt::format("{} can only be lockstep or deny, because {}{}", title_of(row),
                            why_not_in_process(row), operations_hint(row)));
    }
    if (route_ == Route::Deferred && !can_defer(row)) {
      call.fail(
          fmt::format("{} cannot be deferred, because its result is not known before it "
                      "runs; use confirm",
                      title_of(row)));
    }
  }

  void add_class(const Node& name) {
    const auto wanted = static_cast<broker::Class>(yaml::choice(name, "class", class_names()));
    bool fits = condition_ == nullptr;
    for (const Row& row : broker::rows()) {
      if (row.call_class != wanted || !can_run(row)) continue;
      fits = fits || fits_condition(row);
      if (is_sensitive(wanted) && is_in_process(route_)) {
        name.fail(fmt::format("the class {} can only be lockstep or deny, because {}", name.scalar,
                              why_not_in_process(row)));
      }
      add(row);
    }
    if (!fits) refuse_condition(name);
  }

  void add(const Row& row) {
    if (proc_ != nullptr && is_in_process(route_) && can_run_in_process(row) && moves_bytes(row)) {
      proc_->fail(fmt::format("{} on proc can only be lockstep or deny, because {}", title_of(row),
                              kProcfsReason));
    }
    picked_[index_of(row)] = kinds_for(row) != 0 && fits_condition(row);
  }

  Route route_;
  const Condition* condition_;
  std::span<const Node> operations_;
  FdKinds kinds_ = kAllKinds;
  const Node* proc_ = nullptr;  // Where the rule names the kind `proc`, if it does.
  std::array<bool, broker::kMaxRows> picked_{};
};

}  // namespace

std::vector<Target> read_selection(const Node& rule, Route route, const Condition* condition) {
  return Selection(rule, route, condition).targets();
}

Rows read_exceptions(const Node& rule) {
  Rows rows;
  for (const Node& title : names_under(rule, "except")) {
    std::ranges::copy(rows_titled(title.text("a call, perhaps with an operation"), title.where()),
                      std::back_inserter(rows));
  }
  return rows;
}

}  // namespace tandem::policies
