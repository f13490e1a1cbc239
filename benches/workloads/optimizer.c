// Optimizes and compiles a small module with LLVM, as often as its argument says.
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdlib.h>

static const char SOURCE[] =
    "define i32 @sum(ptr %items, i64 %count) {\n"
    "entry: br label %loop\n"
    "loop: %index = phi i64 [0, %entry], [%next, %loop]\n"
    "  %before = phi i32 [0, %entry], [%after, %loop]\n"
    "  %place = getelementptr i32, ptr %items, i64 %index\n"
    "  %item = load i32, ptr %place\n"
    "  %after = add i32 %before, %item\n"
    "  %next = add nuw i64 %index, 1\n"
    "  %is_done = icmp eq i64 %next, %count\n"
    "  br i1 %is_done, label %exit, label %loop\n"
    "exit: ret i32 %after\n"
    "}\n";

int main(int argc, char **argv) {
  LLVMInitializeX86TargetInfo(), LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC(), LLVMInitializeX86AsmPrinter();
  LLVMTargetMachineRef machine =
      LLVMCreateTargetMachine(LLVMGetTargetFromName("x86-64"), "x86_64-linux-gnu", "", "",
                              LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelDefault);
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  for (int left = argc > 1 ? atoi(argv[1]) : 1; left > 0; left--) {
    LLVMContextRef context = LLVMContextCreate();
    LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRangeCopy(SOURCE, sizeof SOURCE - 1, ""), object;
    LLVMModuleRef module;
    char *error;
    if (LLVMParseIRInContext(context, text, &module, &error) ||
        LLVMRunPasses(module, "default<O2>", machine, options) ||
        LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &error, &object))
      return 1;
    LLVMDisposeMemoryBuffer(object), LLVMDisposeModule(module), LLVMContextDispose(context);
  }
  return 0;
}
