// Applies the rewrites of code files to the replicas of one address space.
#pragma once

#include <map>
#include <vector>

#include "ghumvee/core/space/crew.h"
#include "ghumvee/core/space/layout.h"

namespace tandem::space {

class Patcher {
 public:
  // For code that has just been mapped in all of the crew, and has not run.
  image::Rewrite prepare(const Crew& crew, Layout& layout, const Region& code,
                         image::Gadgets gadgets);

  // Call sites are rewritten when they have trapped a few times. So only hot ones cost an analysis,
  // and only what the kernel has seen run as `syscall` is taken for one.
  void note_trapped_call(Twin& twin, const Layout& layout, uint64_t site);

  // Stops that rewriting while parallel threads may be running the code round a site.
  void keep_call_sites(bool keeps) { keeps_call_sites_ = keeps; }

  // Null if no instruction of the loop can be rewritten. The plan holds until the next rewrite.
  std::optional<image::YieldPoint> plan_yield_point(const Layout& layout,
                                                    std::span<const uint64_t> loop);
  // No twin may be inside the instructions that this displaces.
  void add_yield_point(const Crew& crew, const image::YieldPoint& point);
  // Where the yield point is whose stub holds this address.
  [[nodiscard]] std::optional<uint64_t> yield_point_behind(uint64_t address) const;

  [[nodiscard]] const image::Trap* trap_at(uint64_t address) const;
  void forget(Span span);

 private:
  struct StubArea {
    Span span;
    uint64_t used = 0;
  };
  struct Site {
    uint32_t traps = 0;
    uint32_t rewritten_in = 0;  // One bit for each replica.
    uint64_t stub = 0;
    std::optional<image::Rewrite> rewrite;
  };

  StubArea* area_near(Span code, uint64_t bytes);
  StubArea& add_area(const Crew& crew, Layout& layout, Span code, uint64_t bytes);

  std::vector<StubArea> areas_;
  std::map<uint64_t, image::Trap> traps_;
  std::map<uint64_t, Site> sites_;
  std::vector<image::YieldPoint> yield_points_;
  bool keeps_call_sites_ = false;
};

}  // namespace tandem::space
