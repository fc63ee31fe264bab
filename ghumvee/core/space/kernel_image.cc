#include "ghumvee/core/space/kernel_image.h"

#include "ghumvee/platform/base/read_file.h"

namespace tandem::space {

KernelImage::KernelImage(Twin& twin) {
  const std::string maps = read_file(twin.tracee.proc_path("maps"));
  for (const std::string_view text : tracee::lines_of(maps)) {
    const std::optional<tracee::MapsLine> line = tracee::parse_maps_line(text);
    if (!line || line->name == "[vsyscall]") continue;
    if (line->name == "[stack]") {
      stack = *line;
    } else if (line->name == "[vdso]" || line->name.starts_with("[vvar")) {
      if (line->is_executable) vdso_code = line->span.start;
      vdso.parts.push_back(*line);
    } else {
      const bool is_new =
          files.empty() || (line->inode != 0 && line->inode != files.back().parts[0].inode);
      if (is_new) files.emplace_back();
      files.back().parts.push_back(*line);
    }
  }
}

}  // namespace tandem::space
