// Turns a file's sites into bytes for the place where it is mapped.
#pragma once

#include "ghumvee/platform/image/code_file.h"
#include "ghumvee/platform/image/planner.h"

namespace tandem::image {

class PlannedFile final : public CodeFile {
 public:
  explicit PlannedFile(Planner planner) : planner_(std::move(planner)) {}

  [[nodiscard]] Rewrite rewrite_inputs(Placement placement, uint64_t stub_address,
                                       Gadgets gadgets) override;
  [[nodiscard]] std::optional<Rewrite> rewrite_syscall(Placement placement, uint64_t site,
                                                       uint64_t stub_address) override;

 private:
  Planner planner_;
};

}  // namespace tandem::image
