// The habits of hand-written x86-64 code, for assembly.c. Each routine takes a count of rounds.
	.text
// A label is a local symbol, as nasm writes them.
#define ROUTINE(name) .globl name; .hidden name; name
#define LOOP(label) label: dec %rdi; jnz label

// It uses the frame pointer as any other register, and is at no aligned address.
	nop
ROUTINE(with_pushes):
	push %rbx
	push %rbp
	sub $40, %rsp
	mov %rdi, %rbp
	LOOP(with_pushes.loop)
	add $40, %rsp
	pop %rbp
	pop %rbx
	ret

// As in libjpeg.
	.p2align 5
ROUTINE(aligned_by_frame_pointer):
	push %rbp
	mov %rsp, %rax
	sub $4, %rsp
	and $-32, %rsp
	mov %rax, (%rsp)
	mov %rsp, %rbp
	lea -96(%rbp), %rsp
	push %r12
	xor %eax, %eax
	call helper
aligned_by_frame_pointer.after_call:
	pop %r12
	mov %rbp, %rsp
	pop %rsp
	pop %rbp
	ret

// As in video codecs, with the old stack pointer in the frame, or in a register.
ROUTINE(aligned_with_slot):
	push %rbx
	mov %rsp, %rbx
	sub $72, %rsp
	and $-64, %rsp
	mov %rbx, 64(%rsp)
	pmovmskb %xmm0, %ebx
	call helper
	mov 64(%rsp), %rsp
	pop %rbx
	ret

ROUTINE(aligned_with_register):
	mov %rsp, %r11
	and $-64, %rsp
	sub $128, %rsp
	LOOP(aligned_with_register.loop)
	mov %r11, %rsp
	ret

// Nothing leads to the case but a jump through a register.
ROUTINE(with_jump_table):
	push %rbx
	test %rdi, %rdi
	jz 2f
	lea 1f(%rip), %rax
	jmp *%rax
2:	pop %rbx
	ret
1:	LOOP(with_jump_table.loop)
	jmp 2b

helper:
	LOOP(helper.loop)
	ret

// As in OpenSSL: its entry finds the frame by a register that only its own helper preserves.
ROUTINE(frame_in_rax):
	.cfi_startproc
	mov %rsp, %rax
	.cfi_def_cfa_register %rax
	sub $128, %rsp
	and $-128, %rsp
	call helper
	mov %rax, %rsp
	.cfi_def_cfa_register %rsp
	ret
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
