// Finds a kernel's name. A loaded code object starts with its ELF header, and keeps its dynamic symbols.
#include "driver.h"

#include <elf.h>

enum { PAGE_BYTES = 4096 };

static uint64_t elf_header_below(uint64_t address) {
    uint64_t start = allocation_start(address);
    for (uint64_t page = address - address % PAGE_BYTES; start && page >= start; page -= PAGE_BYTES)
        if (!memcmp(POINTER(page), ELFMAG, SELFMAG)) return page;
    return 0;
}

static const void *dynamic_table(uint64_t base, int tag) {
    const Elf64_Ehdr *header = POINTER(base);
    const Elf64_Phdr *segments = POINTER(base + header->e_phoff);
    for (int i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type != PT_DYNAMIC) continue;
        for (const Elf64_Dyn *entry = POINTER(base + segments[i].p_vaddr); entry->d_tag; entry++)
            if (entry->d_tag == tag) return POINTER(base + entry->d_un.d_ptr);
    }
    return NULL;
}

static const char *symbol_at(uint64_t address) {
    uint64_t base = elf_header_below(address);
    if (!base) return "";
    const Elf64_Sym *symbols = dynamic_table(base, DT_SYMTAB);
    const char *names = dynamic_table(base, DT_STRTAB);
    const struct { uint32_t buckets, symbols; } *counts = dynamic_table(base, DT_HASH);
    for (uint32_t i = 0; counts && i < counts->symbols; i++)
        if (base + symbols[i].st_value == address) return names + symbols[i].st_name;
    return "";
}

void name_kernel(uint64_t descriptor, char *name, size_t size) {
    snprintf(name, size, "%s", symbol_at(descriptor));
    char *suffix = strstr(name, ".kd");  // the descriptor's symbol is the kernel's name and this
    if (suffix) *suffix = '\0';
}
