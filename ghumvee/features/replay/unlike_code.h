// Gives an unlike build's code the rewrites that the recorded code had, so that it asks for its
// timestamps and random bytes by calls too.
#pragma once

#include "ghumvee/features/replay/thread.h"
#include "ghumvee/platform/image/code_file.h"

namespace tandem::replay {

// After each exec. It also takes the vDSO away, so that clocks are read by calls.
void prepare_program(Thread& thread, image::CodeFiles& code_files);

// After the thread has mapped code from this file.
void rewrite_code(Thread& thread, image::CodeFiles& code_files, const std::string& path,
                  image::Placement placement);

}  // namespace tandem::replay
