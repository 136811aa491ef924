/* What a Cortex-M4F needs to run a self-test on QEMU's mps2-an386, and to exit with its result. */
int main(void);

static void start(void)
{
    *(volatile unsigned *)0xE000ED88 |= 0xF << 20; /* Turn the floating-point unit on. */
    __asm__ volatile("dsb\n isb");
    unsigned reason[2] = {0x20026, (unsigned)main()}; /* semihosting's "the application has ended" */
    __asm__ volatile("mov r0, #0x20\n mov r1, %0\n bkpt 0xAB" : : "r"(reason) : "r0", "r1", "memory");
}

__attribute__((section(".vectors"), used)) static void *const vectors[] = {(void *)0x20010000, start};
