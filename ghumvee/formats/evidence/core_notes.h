// The notes of a core file: threads, the command, the auxiliary vector and the mapped files.
#pragma once

#include <string>

#include "ghumvee/formats/evidence/core_file.h"
#include "ghumvee/formats/evidence/core_mappings.h"

namespace tandem::evidence {

std::string core_notes(const CoreSubject& subject, ProcessTexts texts,
                       const CoreMappings& mappings);

}  // namespace tandem::evidence
