#include "ghumvee/lockstep/temporal.h"

#include "ghumvee/base/random.h"

namespace tandem::lockstep {

void count_approval(Call& call) {
  constexpr size_t kMostCountedSites = 65536;
  World& world = call.world;
  const broker::TemporalRule& rule = world.options.policy.temporal;
  const size_t row = index_of(call.row());
  broker::DomainState& domain = call.process.domain->state();
  const auto [site, kinds, wants_courier] = domain.notes.at(call.task.id);
  if (!world.options.policy.routes.at(row).may_be_exempt(kinds)) return;

  // Calls in an open window do not count towards the next one.
  broker::Exemption& exemption = domain.exemptions.at(broker::exemption_index(row, site));
  const uint32_t now = world.clock.now_ms();
  if (exemption.is_open(now, rule)) return;

  if (world.approvals.size() == kMostCountedSites) world.approvals.clear();
  uint32_t& approvals = world.approvals[{row, site, kinds}];
  if (++approvals < rule.threshold) return;
  approvals = 0;
  const auto window = static_cast<uint32_t>(
      rule.min_window_ms + random_below(rule.max_window_ms - rule.min_window_ms + 1));
  exemption = {site, now + window, static_cast<uint16_t>(row), kinds};
}

}  // namespace tandem::lockstep
