#include "ghumvee/features/replay/core.h"

#include <fmt/core.h>

#include "ghumvee/formats/evidence/core_file.h"
#include "ghumvee/formats/report/output.h"
#include "ghumvee/formats/report/text.h"
#include "ghumvee/platform/base/read_file.h"

namespace tandem::replay {

void leave_core(const std::vector<Thread*>& threads, int signal, const std::string& path) {
  if (threads.empty())
    throw Error("cannot write a core file: no process is running at this record");
  Thread& first = *threads.front();
  evidence::CoreSubject subject{
      raw(first.twin().process), {}, signal, [](broker::Span) { return false; }};
  for (Thread* thread : threads)
    subject.threads.push_back({raw(thread->tracee().tid()), thread->tracee().registers()});
  const evidence::CoreSummary summary = evidence::CoreFile(subject).write(path);

  const std::string folder = path + ".files";
  first.sandbox().files.export_code(read_file(first.tracee().proc_path("maps")), folder);
  report::say({summary.is_complete ? "to open the core file:"
                                   : "to open the core file, which lacks the largest mappings:",
               report::printable(fmt::format(
                   "  gdb -iex 'set sysroot {0}' -iex 'set solib-search-path {0}' '{0}/{1}' '{2}'",
                   folder, last_name(first.memory().executable), path))});
}

}  // namespace tandem::replay
