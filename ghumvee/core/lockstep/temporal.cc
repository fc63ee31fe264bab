// Once enough like calls have been approved, opens a window in which IP-MON relaxes a share of
// them.
#include "ghumvee/core/lockstep/rendezvous.h"
#include "ghumvee/platform/base/random.h"

namespace tandem::lockstep {

namespace {

class TemporalExemptions final : public tasks::Feature {
 public:
  explicit TemporalExemptions(World& world) : world_(world) {}

  Co<Outcome> before_call(Task& task, const broker::Capture& call) override {
    count(task, call);
    co_return std::nullopt;
  }

 private:
  void count(Task& task, const broker::Capture& call) {
    constexpr size_t kMostCountedSites = 65536;
    const broker::TemporalRule& rule = world_.options.policy.temporal;
    const size_t row = index_of(*call.row);
    const broker::RowRoutes& routes = world_.options.policy.routes.at(row);
    const broker::FdKinds kinds = routes.temporal == 0 ? 0 : kinds_of(task, call);
    if (!routes.may_be_exempt(kinds)) return;
    broker::DomainState& domain = task.process.domain->state();
    const uint64_t site = domain.notes.at(task.id).site;

    // Calls in an open window do not count towards the next one.
    broker::Exemption& exemption = domain.exemptions.at(broker::exemption_index(row, site));
    const uint32_t now = world_.clock.now_ms();
    if (exemption.is_open(now, rule)) return;

    if (approvals_.size() == kMostCountedSites) approvals_.clear();
    uint32_t& approvals = approvals_[{row, site, kinds}];
    if (++approvals < rule.threshold) return;
    approvals = 0;
    const auto window = static_cast<uint32_t>(
        rule.min_window_ms + random_below(rule.max_window_ms - rule.min_window_ms + 1));
    exemption = {site, now + window, static_cast<uint16_t>(row), kinds};
  }

  World& world_;
  // How often ghumvee has approved like calls, by row, site and kinds.
  std::map<std::tuple<size_t, uint64_t, broker::FdKinds>, uint32_t> approvals_;
};

}  // namespace

std::unique_ptr<tasks::Feature> temporal_exemptions(tasks::World& world) {
  if (world.options.policy.temporal.threshold == 0) return nullptr;
  return std::make_unique<TemporalExemptions>(world);
}

}  // namespace tandem::lockstep
