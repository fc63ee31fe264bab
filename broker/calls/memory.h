// The address space.
#pragma once

#include <sys/mman.h>

#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

constexpr Arg protection() { return integer(Format::Protection); }

constexpr Row mmap_row(Arg file) {
  return call(
             NAMED(SYS_mmap), Memory,
             {address(), size(), protection(), integer(Format::MapFlags), file, value(Format::Hex)})
      .handled_as(Act::Map);
}
constexpr Row mremap_row(Arg destination) {
  return call(NAMED(SYS_mremap), Memory,
              {range(1), size(), size(), value(Format::Hex), destination})
      .handled_as(Act::Remap);
}

inline constexpr const char* kGuardsIpMon = "protection keys guard IP-MON";
inline constexpr const char* kNoNuma = "programs take it for a kernel without NUMA";

inline constexpr auto kMemory = std::to_array({
    mmap_row(unused()).when(3, MAP_ANONYMOUS, "anonymous", MAP_ANONYMOUS),
    otherwise("file", mmap_row(source())),
    mremap_row(range(2)).when(3, NAMED(MREMAP_FIXED), MREMAP_FIXED),
    mremap_row(unused()),
    call(NAMED(SYS_munmap), Memory, {range(1), size()}).handled_as(Act::Unmap),
    call(NAMED(SYS_mprotect), Memory, {range(1), size(), value(Format::Protection)})
        .handled_as(Act::Protect),
    call(NAMED(SYS_brk), Memory, {address()}).handled_as(Act::SetHeapEnd),

    call(NAMED(SYS_msync), Memory, {range(1), size(), flags()}).everywhere().with(Act::SyncMemory),
    call(NAMED(SYS_mlock), Memory, {range(1), size()}).everywhere(),
    call(NAMED(SYS_mlock2), Memory, {range(1), size(), flags()}).everywhere(),
    call(NAMED(SYS_munlock), Memory, {range(1), size()}).everywhere(),
    call(NAMED(SYS_mlockall), Memory, {flags()})
        .everywhere()
        .with(Act::LockAllMemory)
        .noting("IP-MON's memory is not locked, and does not count"),
    call(NAMED(SYS_munlockall), Memory).everywhere().with(Act::UnlockAllMemory),
    call(NAMED(SYS_mincore), Info, {range(1), size(), out_for_each_page(1)}),
    call(NAMED(SYS_membarrier), Advice, {integer(), flags(), integer()}).with(WithinProcess),

    refuse(NAMED(SYS_pkey_alloc), Memory, ENOSPC, kGuardsIpMon),
    refuse(NAMED(SYS_pkey_free), Memory, EINVAL, kGuardsIpMon),
    refuse(NAMED(SYS_pkey_mprotect), Memory, ENOSYS, kGuardsIpMon),
    refuse(NAMED(SYS_userfaultfd), Memory, ENOSYS, "it changes memory behind the monitors' backs"),
    refuse(NAMED(SYS_remap_file_pages), Memory, ENOSYS,
           "it changes a mapping behind ghumvee's back"),
    refuse(NAMED(SYS_memfd_secret), Memory, ENOSYS, "ghumvee could not read that memory"),
    refuse(NAMED(SYS_uselib), Memory, ENOSYS, kObsolete),
    refuse(453, "map_shadow_stack", Memory, ENOSYS, "ghumvee places all mappings"),
    refuse(462, "mseal", Memory, ENOSYS, "ghumvee must be able to move and rewrite mappings"),

    refuse(NAMED(SYS_mbind), Memory, ENOSYS, kNoNuma),
    refuse(NAMED(SYS_get_mempolicy), Memory, ENOSYS, kNoNuma),
    refuse(NAMED(SYS_set_mempolicy), Memory, ENOSYS, kNoNuma),
    refuse(NAMED(SYS_set_mempolicy_home_node), Memory, ENOSYS, kNoNuma),
    refuse(NAMED(SYS_migrate_pages), Memory, ENOSYS, kNoNuma),
    refuse(NAMED(SYS_move_pages), Memory, ENOSYS, kNoNuma),
});

constexpr Row madvise_row(uint32_t advice, const char* name, Class call_class) {
  return call(NAMED(SYS_madvise), call_class, {range(1), size(), integer()})
      .with(Act::AdviseOnMemory)
      .everywhere()
      .when(2, advice, name);
}

inline constexpr const char* kHarmsMachine = "it takes pages away from the whole machine";

inline constexpr auto kMadvise = std::to_array({
    madvise_row(NAMED(MADV_DONTNEED), Advice),
    madvise_row(NAMED(MADV_FREE), Advice)
        .noting("replicas may differ if they read such pages before writing them"),
    madvise_row(NAMED(MADV_NORMAL), Advice),
    madvise_row(NAMED(MADV_RANDOM), Advice),
    madvise_row(NAMED(MADV_SEQUENTIAL), Advice),
    madvise_row(NAMED(MADV_WILLNEED), Advice),
    madvise_row(NAMED(MADV_HUGEPAGE), Advice),
    madvise_row(NAMED(MADV_NOHUGEPAGE), Advice),
    madvise_row(25, "MADV_COLLAPSE", Advice),
    madvise_row(NAMED(MADV_COLD), Advice),
    madvise_row(NAMED(MADV_PAGEOUT), Advice),
    madvise_row(NAMED(MADV_POPULATE_READ), Advice),
    madvise_row(NAMED(MADV_POPULATE_WRITE), Advice),

    madvise_row(NAMED(MADV_DONTNEED_LOCKED), Memory),
    madvise_row(NAMED(MADV_REMOVE), Memory),
    madvise_row(NAMED(MADV_DONTFORK), Memory),
    madvise_row(NAMED(MADV_DOFORK), Memory),
    madvise_row(NAMED(MADV_WIPEONFORK), Memory),
    madvise_row(NAMED(MADV_KEEPONFORK), Memory),
    madvise_row(NAMED(MADV_DONTDUMP), Memory),
    madvise_row(NAMED(MADV_DODUMP), Memory),
    madvise_row(NAMED(MADV_MERGEABLE), Memory),
    madvise_row(NAMED(MADV_UNMERGEABLE), Memory),
    madvise_row(NAMED(MADV_HWPOISON), Memory).refused(EPERM, kHarmsMachine),
    madvise_row(101, "MADV_SOFT_OFFLINE", Memory).refused(EPERM, kHarmsMachine),
    refuse(NAMED(SYS_madvise), Memory, EINVAL, kUnknownOperation).with(Act::AdviseOnMemory),
});

}  // namespace tandem::broker::calls
