// Turns one site into a stub and the patches that lead to it, and forms no key gadget if it can.
#pragma once

#include "ghumvee/platform/image/code.h"
#include "ghumvee/platform/image/code_file.h"
#include "ghumvee/platform/image/site.h"

namespace tandem::image {

// `bias` is added to the file's addresses. The stubs of `rewrite` start at `stub_address`.
void add_site(Rewrite& rewrite, const Site& site, const Code& code, uint64_t bias,
              uint64_t stub_address);

}  // namespace tandem::image
