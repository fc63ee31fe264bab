// The notes of a core file: threads, the command, the auxiliary vector and the mapped files.
#include <sys/procfs.h>

#include <algorithm>
#include <cstring>

#include "ghumvee/formats/evidence/core_file.h"

namespace tandem::evidence {
namespace {

template <typename T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string padded(std::string bytes) {
  bytes.resize(broker::align_up(bytes.size(), sizeof(Elf64_Word)));
  return bytes;
}

std::string note(Elf64_Word type, const std::string& content) {
  const std::string owner("CORE", sizeof "CORE");
  const Elf64_Nhdr header{static_cast<Elf64_Word>(owner.size()),
                          static_cast<Elf64_Word>(content.size()), type};
  return bytes_of(header) + padded(owner) + padded(content);
}

std::string thread_note(const CoreThread& thread, int signal, const CoreMappings& mappings) {
  elf_prstatus status;
  std::memset(&status, 0, sizeof status);  // Padding too, or it holds ghumvee's leftovers.
  status.pr_info.si_signo = signal;
  status.pr_cursig = static_cast<short>(signal);
  status.pr_pid = thread.tid;
  static_assert(sizeof status.pr_reg == sizeof thread.registers);
  std::memcpy(status.pr_reg, &thread.registers, sizeof status.pr_reg);
  mappings.scrub(std::as_writable_bytes(std::span(status.pr_reg)));
  return note(NT_PRSTATUS, bytes_of(status));
}

std::string process_note(pid_t pid, const std::string& name, std::string command) {
  elf_prpsinfo info;
  std::memset(&info, 0, sizeof info);
  info.pr_sname = 'R';
  info.pr_pid = pid;
  std::ranges::replace(command, '\0', ' ');
  name.substr(0, name.find('\n')).copy(info.pr_fname, sizeof info.pr_fname - 1);
  command.copy(info.pr_psargs, sizeof info.pr_psargs - 1);
  return note(NT_PRPSINFO, bytes_of(info));
}

std::string files_note(const CoreMappings& mappings) {
  uint64_t count = 0;
  std::string ranges;
  std::string names;
  for (const CoreMapping& mapping : mappings.shown()) {
    if (mapping.is_anonymous()) continue;
    ++count;
    ranges += bytes_of(mapping.span.start) + bytes_of(mapping.span.end()) +
              bytes_of(mapping.file_offset / broker::kPageBytes);
    names += mapping.name + '\0';
  }
  return note(NT_FILE, bytes_of(count) + bytes_of(broker::kPageBytes) + ranges + names);
}

}  // namespace

std::string core_notes(const CoreSubject& subject, ProcessTexts texts,
                       const CoreMappings& mappings) {
  mappings.scrub(std::as_writable_bytes(std::span(texts.auxiliary_vector)));
  std::string notes = process_note(subject.pid, texts.name, texts.command_line) +
                      note(NT_AUXV, texts.auxiliary_vector) + files_note(mappings);
  for (const CoreThread& thread : subject.threads) {
    notes += thread_note(thread, subject.signal, mappings);
  }
  return notes;
}

}  // namespace tandem::evidence
