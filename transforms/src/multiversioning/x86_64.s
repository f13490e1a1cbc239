# Sets __pgokit_has_newer_cpu, when the program is loaded, if the CPU has all that the clones use
# and the kernel saves the wide registers. Until then the originals run.
.ifndef __pgokit_has_newer_cpu

.pushsection .bss.__pgokit_has_newer_cpu,"awG",@nobits,__pgokit_has_newer_cpu,comdat
.weak __pgokit_has_newer_cpu
.hidden __pgokit_has_newer_cpu
__pgokit_has_newer_cpu:
.zero 1
.popsection

.pushsection .text.__pgokit_check_cpu,"axG",@progbits,__pgokit_has_newer_cpu,comdat
1:
    endbr64
    push %rbx
    xor %eax, %eax
    cpuid
    cmp $7, %eax
    jb 2f
    # SSE3, SSSE3, SSE4.1, SSE4.2, MOVBE, POPCNT, XSAVE, OSXSAVE and AVX
    mov $1, %eax
    cpuid
    not %ecx
    test $0x1cd80201, %ecx
    jnz 2f
    # The kernel saves XMM and YMM.
    xor %ecx, %ecx
    xgetbv
    not %eax
    test $6, %eax
    jnz 2f
    # BMI1, AVX2 and BMI2
    mov $7, %eax
    xor %ecx, %ecx
    cpuid
    not %ebx
    test $0x128, %ebx
    jnz 2f
    # LZCNT
    mov $0x80000001, %eax
    cpuid
    test $0x20, %ecx
    setnz __pgokit_has_newer_cpu(%rip)
2:
    pop %rbx
    ret
.popsection

.pushsection .init_array.00101,"awG",@init_array,__pgokit_has_newer_cpu,comdat
.balign 8
.quad 1b
.popsection

.endif
