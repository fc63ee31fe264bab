#include <fmt/core.h>

#include "ghumvee/core/tasks/startup.h"

namespace tandem::tasks {

void warn_of_gadgets(World& world, std::string_view place, size_t count) {
  if (count == 0) return;
  world.reporter.warning(
      "key-gadget",
      fmt::format(
          "{} holds bytes that can open the protection key and cannot be removed ({} found)", place,
          count));
}

void warn_of_writable_code(World& world) {
  world.reporter.warning("key-gadget",
                         "the program has executable memory that can be written to, so it can "
                         "make instructions that open the protection key");
}

void warn_of_unshuffled(World& world, std::string_view file) {
  world.reporter.warning(
      "not-shuffled",
      fmt::format("{} starts at the same page offset in every replica: it is too large or too "
                  "strictly aligned, or there are too many libraries",
                  file));
}

}  // namespace tandem::tasks
