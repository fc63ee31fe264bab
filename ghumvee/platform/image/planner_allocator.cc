// The sites that `--heap diverse` adds.
#include <map>
#include <string_view>

#include "ghumvee/platform/image/planner.h"

namespace tandem::image {
namespace {

using AllocatorFunction = broker::heap::Function;

std::optional<AllocatorFunction> allocator_function(std::string_view symbol) {
  using enum AllocatorFunction;
  static const std::map<std::string_view, AllocatorFunction> kByName{
      {"malloc", Malloc},
      {"calloc", Calloc},
      {"memalign", Memalign},
      {"aligned_alloc", Memalign},
      {"posix_memalign", PosixMemalign},
      {"valloc", Valloc},
      {"pvalloc", Pvalloc},
      {"realloc", Realloc},
      {"free", Free},
      {"free_sized", Free},
      {"free_aligned_sized", Free},
      {"malloc_usable_size", UsableSize},
      // A static program has these where only libc itself calls the function.
      {"__libc_malloc", Malloc},
      {"__libc_free", Free},
      {"__malloc_usable_size", UsableSize},
      {"mallocx", Mallocx},
      {"rallocx", Rallocx},
      {"xallocx", Xallocx},
      {"dallocx", Free},
      {"sdallocx", Free},
      {"sallocx", UsableSize}};
  const auto found = kByName.find(symbol);
  return found != kByName.end() ? std::optional(found->second) : std::nullopt;
}

// The operators of libstdc++ call malloc and free, but jemalloc's have those built in.
std::optional<AllocatorFunction> allocator_operator(std::string_view symbol) {
  if (symbol.find('.') != std::string_view::npos) return std::nullopt;  // A part of a function.
  if (symbol.starts_with("_ZdlPv") || symbol.starts_with("_ZdaPv")) return AllocatorFunction::Free;
  if (!symbol.starts_with("_Znwm") && !symbol.starts_with("_Znam")) return std::nullopt;
  return symbol.find("align_val_t") != std::string_view::npos ? AllocatorFunction::AlignedNew
                                                              : AllocatorFunction::Malloc;
}

}  // namespace

// Every way to a block must lead through the detours, or one would be freed by the wrong allocator.
// So it is all functions or none, and only of allocators whose callers cannot have inlined them.
void Planner::plan_allocator(ControlFlow& flow, const ElfFile& file) {
  bool is_glibc = false;
  bool is_jemalloc = false;
  file.for_each_symbol([&](std::string_view name, const Elf64_Sym& /*symbol*/) {
    is_glibc = is_glibc || name == "__libc_mallopt";
    is_jemalloc = is_jemalloc || (name == "mallocx" && is_library(file));
  });
  if (!is_glibc && !is_jemalloc) return;

  std::map<uint64_t, AllocatorFunction> functions;
  std::optional<uint64_t> usable_size;
  file.for_each_symbol([&](std::string_view name, const Elf64_Sym& symbol) {
    std::optional<AllocatorFunction> function = allocator_function(name);
    if (!function && is_jemalloc) function = allocator_operator(name);
    if (!function || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return;
    functions.emplace(symbol.st_value, *function);
    if (name.ends_with("malloc_usable_size")) usable_size = symbol.st_value;
  });
  if (!usable_size) return;

  std::vector<Site> sites;
  for (const auto& [address, function] : functions) {
    std::optional<Site> site = entry_site(flow, address);
    if (!site) return;
    site->allocator = {function, *usable_size};
    sites.push_back(std::move(*site));
  }
  for (Site& site : sites) {
    find_hop(flow, site);
    add_input(std::move(site));
  }
}

}  // namespace tandem::image
