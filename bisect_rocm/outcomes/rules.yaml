# How a run's output is read. Within one outcome, the first rule that matches wins.
#
#   id, outcome, explanation, hint   what the user is told
#   patterns      Python regexes for one line, ignoring case. A group named `sig` is the signature's source.
#                 Logs are first searched for the plain text that a match must hold, so keep some.
#                 <<name>> stands for an entry of `words`.
#   unless        the same line must match none of these
#   cancelled_by  no line of the log may match one of these (needs `anywhere`)
#   exit_codes    statuses that mean this, whatever was printed
#   signature     a fixed signature, for a message with several wordings
#   family        rules that describe one bug
#   anywhere      counts at any place in the log, even with exit 0. Other rules only explain the end of a failed run.
#   warning       does not count if the good end prints the line too (needs `anywhere`)
#   despite_status  a sign of failure in a run that no other rule explains (needs `anywhere`). It does not count
#                 if the good end shows it too, or if the program overcame it.
#   measured      a match counts only if its numbers show a large error. measured_error.py weighs the groups `error`
#                 (alone or with `limit`), `relative`, and `got` with `wanted`.
#   first         take the first matching line, not the last
#   vague         names no cause, so the loaded binaries are checked for missing GPU code

words:
  gpu: 'GPUs?|CUDA|ROCm|HIP|OpenCL|HSA|amdgpu|accelerators?|graphics cards?'
  kind: 'AMD|HIP|ROCm|HSA|CUDA|OpenCL|GPU|compute|supported|suitable|available|visible|valid|usable|compatible|capable|enabled|physical|active|matching'
  found: 'found|available|detected|discovered|present|visible'
  cannot: 'could ?n.?t|could not|cannot|can.t|can not|did ?n.?t|did not|failed to|unable to|not able to'
  lacks: '\b(?:no|not|neither|without|unavailable|unsupported|missing|fail\w*|error|unable|cannot|\w+n.t)\b'
  # The start of a line, up to its message: times, levels and the names of loggers.
  start: '^(?:[\W\d]|(?<=\d)[TZ]|INFO|WARN(?:ING)?|DEBUG|NOTICE|ERROR|FATAL|root|__main__){0,80}(?:[\w.:\[\] -]{1,60}(?:\]|INFO|WARNING)[ :|>-]{0,8})?'
  result: 'loss(?:es)?|cost|grad(?:ient)?s?|norm|outputs?|results?|logits?|tensors?|weights?|activations?|values?|residuals?|energy|forces?|scores?|predictions?|latents?|embeddings?|solution|sum'
  check: 'tests?|testing|self-?test|checks?|verif(?:y|ication)|validation|comparison|correctness|accuracy|allclose|checksum|assertion'
  answer: 'result|output|answer|checksum|solution|sum|logit|gradient|tensor|array|matrix|matrices|buffer|value|element'
  side: 'CPU|GPU|host|device|reference|ref|torch|numpy|eager|ROCm|HIP'
  items: 'tests|cases|checks|elements|values|results|entries|items|pixels|bytes|words|rows|outputs'
  faults: 'fail(?:ed|ing|ures|s)?|errors|errs|mismatch(?:es|ed)?|miscompares?|wrong|incorrect'
  unequal: 'differs?|disagrees?|(?:do|does|did) ?n.?o?t (?:match|agree)|(?:is|are|was|were) different|not (?:equal|close|the same|identical|within)'
  work: 'inference|training|generation|execution|sampling|decod(?:e|ing)|render(?:ing)?|benchmark|simulation|computation|forward|backward|kernel|evaluation'
  process: 'process|proc|worker|child|rank|subprocess|runner|job|task|command|program|container|engine|enginecore|server|backend'
  call: '(?-i:\b(?:hip|cl|cuda|miopen|[nr]ccl)(?!Error|Success|Status)(?:blas|fft|sparse|solver|rtc)?[A-Z][a-z]\w+|\b(?:roc(?:blas|fft|sparse|solver|rand)|hsa)_(?!status)\w+)(?:\(.{0,80}\))?'
  status: '(?-i:hipError[A-Z]|HSA_STATUS_ERROR|CL_(?:INVALID|OUT_OF|MEM_OBJECT|BUILD_PROGRAM)|\w+_STATUS_(?!SUCCESS)[A-Z]|miopenStatus(?!Success)|roc\w+_status_(?!success))'
  compiler: '(?:amd)?[cf]lang(?:\+\+)?(?:-\w+)*|hipcc|hipfc|g?cc|[gc]\+\+|cc1\w*|collect2|llc|llvm-\w+|opt'
  number: '[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?!\w|\.\d)'
  is: '[\s:="'']{1,20}(?:(?:is|was|of) )?(?:tensor\()?'
  nan: 'nans?|non-?finite|not finite|not a number'

# Lines that never name the cause of a failure.
harmless:
  - '^(?!.*(?-i:ERROR|Error:|Exception|error:|what\(\))).{0,100}?(?:\b(?-i:INFO|DEBUG|WARN)\b|warning\b|\bnote:)'
  - '^(?:[\d:. -]{10,40} [IW] |\[?[IW]\d{4} )(?!.*(?:OP_REQUIRES|ran out of memory))'
  - 'amdgpu\.ids'
  - '\bdlerror:'
  - 'Unable to register cu\w+ factory'
  - 'failed call to cuInit'
  - 'this is not a failure'
  - 'from LD_PRELOAD cannot be preloaded'
  - 'no version information available'
  - '^(?!.*(?-i:Error: |what\(\)|Assertion|while loading|symbol lookup|[fF][aA][tT][aA][lL]: )).*\b(?:optional|ignoring|ignored|continuing|retrying|falling back|non-?fatal)\b(?![\[<])(?<!::optional)'
  - '^\s+(?:raise|except|assert|return|if|print)\b'
  - 'Compile with `TORCH_USE_\w+_DSA'
  - 'kernel errors might be asynchronously reported'
  - 'For debugging consider passing'
  - 'Search for `hipError'

# What shells, launchers and stack dumps print after the real message.
aftermath:
  - '^(?:.{0,200}: line \d+: +\d+ |\[\d+\]\+? +(?:\d+ )?)?(?:Aborted|Abort trap|IOT instruction|Segmentation fault|Killed)(?:: \d+)?(?:\s*$|\s+\(core dumped\)|\s{2,})'
  - '\(core dumped\)'
  - 'the monitored command dumped core'
  - 'Fatal Python error: Aborted'
  - '\(most recent call (?:first|last)\)'
  - '^\s*(?:File "|#\d+ |frame #\d+|at \S+:\d+|Extension modules:|\S+\(\S*\+0x[0-9a-f]+\) ?\[0x|\[[\w.-]+:\d+\] )'
  - '(?:ChildFailed|CalledProcess|EngineDead|ProcessRaised|ProcessExited)(?:Error|Exception)'
  - 'Engine (?:core initialization|process) failed'
  - '^\W*(?:Fatal Python error: )?(?:Segmentation fault|Bus error|Illegal instruction|Floating[ -]point exception)\W*$'
  - ': line \d+: +\d+ (?:Bus error|Illegal instruction|Floating point exception|Trace/breakpoint trap)'

# What a launcher says of its program's end. Its boxes and its own traceback are found by launchers.py.
launcher:
  - '^\W*g?make(?:\[\d+\])?: (?:\*\*\*|Leaving|Entering|Target)|^\S*Makefile\S*: recipe for target|^ninja: build stopped'
  - '^(?:\[[\d:.T-]+\] )?(?:srun|slurmstepd\S*|salloc|sbatch|aprun|jsrun|flux-job|flux-shell\S*): |^[\d.]+s: (?:job\.exception|flux-shell)'
  - '^(?:mpirun|mpiexec|prterun|orterun) (?:noticed|detected|has exited)|^Primary job +terminated|^a non-zero exit code'
  - '^the job to be terminated|^\s*Process name: \[|^\s+Exit code: +\d+$|more process(?:es have| has) sent help message|Set MCA parameter'
  - '^\[(?:proxy|mpiexec)[:@]|^YOUR APPLICATION TERMINATED|^This typically refers to a problem|^Please see the FAQ page'
  - 'application called MPI_Abort|^\S+: rank \d+ (?:exited with code|died from signal)'
  - 'torch[./]distributed[./]elastic|torch/multiprocessing/spawn\.py:\d+\]|\[launch\.py:\d+:\w+\]'
  - '^Errors while running CTest|^Output from these tests are in|^Use "--rerun-failed|^Total Test time'
  - '^ERROR conda\.cli\.main_run|^error: Recipe \S+ failed|^npm (?:ERR!|error) |^error: process didn.t exit successfully'
  - 'Process completed with exit code|^ERROR: Job failed: |^(?:command terminated with exit code|exit status) \d+$'
  - '^\S+: exit \d+ \([\d.]+ seconds\)|^\s*evaluation failed :\(|^ERROR: InvocationError'

# A launcher's word that a rank ended by itself, after which it kills the others.
gave_status:
  - 'MPI_Abort|Exited with exit code|Exit code: +[1-8]$|exited with non-zero status'

# What an unknown program's last message looks like, and progress lines that only resemble one.
fatal:
  - '^:0:.{0,200} us: '  # the HIP runtime logs at level 0 only what it aborts on
  - '(?:\b|_)(?:fatal|error|fail(?:ed|ure|s)?|abort(?:ing)?|panic(?:ked)?|assert\w*|exception|cannot|can.t|could ?n.?t|could not|unable|invalid|illegal|unsupported|unexpected|unrecoverable|unreachable|unimplemented|corrupt\w*|mismatch\w*|wrong|incorrect|bad|missing|overflow|violat\w+|out of (?:range|bounds)|not (?:supported|found|implemented)|no such|giving up|guarantee|refus\w+|denied|exhausted|exceed\w*|too (?:many|large|big|small|few|long)|must (?:be|not)|does ?n.?t|does not|did not|is not|differs?|diverged|timed out|deadlock|internal|unknown|unhandled|inconsisten\w+)(?:\b|_)'
not_fatal:
  - '\b(?:no|0) (?:errors?|fail\w*|mismatch\w*)\b'
  - '^(?!.*(?:fail|fatal|mismatch|wrong|exceed|too ))(?=.*\b(?:step|epoch|iter\w*)\b).*error\w*\s*[:=]?\s*[\d.]'
  - '\b(?:errors|failed|failures)\s*[:=]\s*0\b(?![.x])'
  - '^\[ +(?:RUN|OK) +\]|\b(?-i:PASSED)\b|\.\.\. ?ok$'
  - '^\W*(?:running|testing|checking|loading|starting)\b(?!.*(?:failed|fatal|error:))'
# Lines that show that the run went on.
progress:
  - '\b(?:step|epoch|iter(?:ation)?|batch|round|trial)\W{1,3}\d|\d ?it/s'
# A test driver's sum of its failures, which names none of them.
tally:
  - '\d (?:\w+ )?(?:tests?(?:\(s\))?|checks?|cases?) (?:have |has )?(?:failed|passed)|^\W*(?:some|not all|there were) .*(?:fail|passed)'
  - '(?:^|[\s,(])\d+ fail(?:ed|ures?)\b(?:\W*$|,| out of| of\b| tests?)|\bfail(?:ed|ures)(?: tests)?\s*[:=]\s*\d+\s*(?:$|[,/]|of\b)'
# A program's word that it goes on after a complaint.
goes_on:
  - '\b(?:skipping|retrying|will (?:retry|try)|trying (?:again|with)|fall(?:ing|s)? ?back|ignoring|continuing|proceeding|reducing|disabling|recovered)\b'
# A program's word that it got round an error, and its last word that all was well.
recovery:
  - '\b(?:ignor(?:ed|ing)|retry\w*|trying (?:again|with)|fall(?:ing|s)? ?back|skipping|continuing|proceeding|instead|another|optional|harmless|non-?fatal|disabl(?:ed|ing)|as expected|expected (?:error|exception|failure)|recovered)\b'
  - '^\[?W\d{4} |Logging error|\b(?:cannot|could not|failed to) import|\(IMPORT FAILED\)|KeyboardInterrupt|BrokenPipe'
all_passed:
  - '^\[  PASSED  \] [1-9]|^(?:=+ )?[1-9]\d* passed\b(?!.*\d (?:failed|error)).* in [\d.]+s|^(?-i:OK)(?: \(.*=\d+\))?$|^100% tests passed'
  - '^\W*all (?:\d+ |\w+ )?(?:tests|checks) (?:have )?passed\W*(?:\(.*\))?$'
# Lines that come and go with the release, and so mark no point in a run.
incidental:
  - 'warn|deprecat|amdgpu\.ids|\bversion\b|\d\.\d+\.\d|\b(?:rocm|hip)[ :=v-]{0,3}\d+\.\d'
# Signatures that many bugs share, so that the place of the failure has to tell them apart.
generic:
  - '^(?:Aborted|exit code \d+|a process of the run failed)$'
  - '^[\w.]*(?:Error|Exception)(?::? at .*|:?(?: \S+){0,2})$'
  - '\bnot (?:almost |all )?(?:close|equal|true|false|less|greater)\b|\bN [!=<>]=? N\b|\bMismatched elements'
  - '\b(?:HIP|ROCm|CUDA|\w*BLAS\w*|MIOpen|[NR]CCL|OpenCL|HSA)\W*(?:runtime )?(?:error|failure)|hipError|_STATUS_|miopenStatus'
  - '\b(?:invalid (?:argument|value|configuration)|(?:unknown|internal|unspecified) error)\b|^terminate called'
  - '^(?:\W|N\b|error|fatal|status|tests?|results?|outputs?|check|verification|validation|fail(?:ed|ure)?|mismatch|wrong|incorrect|differs?|do|not|match)+$'

rules:
  # The GPU faulted or hung
  - id: gpu-memory-fault
    outcome: gpu_fault
    anywhere: true
    signature: Memory access fault by GPU
    family: gpu-memory-fault
    patterns:
      - 'Memory access fault by GPU'
      - 'HSA_STATUS_ERROR_MEMORY_(?:APERTURE_VIOLATION|FAULT)'
      - 'illegal memory access was encountered'
      - '(?:hip|ROCM_|HIP_)Error_?Illegal_?Address'
      - 'GPU fault detected: \d'
      - '\[(?:gfx|mm)hub\d*\] (?:no-retry |retry )?page fault'
      - '_PROTECTION_FAULT_(?:STATUS|ADDR)'
      - 'Memory critical error by agent'
      - 'Memory Fault Error \[host'
      - '\bVM fault \(0x'
      - '\b(?:VMC|no-retry|retry) page fault\b'
      - 'Illegal address in (?:hip|cu)'
      - '\bGPU (?:page|memory access|memory) fault(?: at| on| detected|:|!)'
      - 'Page not present or supervisor privilege'
      - 'Queue error\W+HSA_STATUS_ERROR_MEMORY'
      - 'memory access fault by (?:agent|node)'
      - 'received signal SIG\w+, .*AMDGPU Wave|AMDGPU Wave.* received signal SIG(?:SEGV|BUS)'
      - '\[GPU Memory Error\]'
      - '\bWarp Illegal Address'
      - '\bGPU core ?dump (?:created|failed)'
    explanation: A GPU kernel touched memory that it does not own.
    hint: Rerun with AMD_SERIALIZE_KERNEL=3 and AMD_LOG_LEVEL=3 to see which kernel.
  - id: gpu-exception
    outcome: gpu_fault
    anywhere: true
    patterns:
      - 'HSA_STATUS_ERROR_(?:ILLEGAL_INSTRUCTION|EXCEPTION)'
      - 'HW Exception by GPU(?!.*GPU Hang)'
      - 'error: unspecified launch failure'
      - 'Illegal opcode in command stream'
      - 'an illegal instruction was encountered'
      - '\bhipErrorLaunchFailure\b'
      - 'error\b.{0,80}: (?:device-side assert triggered|misaligned address|unspecified launch failure)'
      - 'Illegal register access in command stream'
    signature: GPU hardware exception
    explanation: A GPU kernel trapped or ran an illegal instruction.
    hint: Check that HSA_OVERRIDE_GFX_VERSION is unset or fits the card, then rerun with AMD_LOG_LEVEL=3.
  - id: gpu-hang
    outcome: hang
    anywhere: true
    signature: GPU Hang
    unless: ['\b(?:disabled|enabled|lockup_timeout|fallback timer)\b']
    patterns:
      - 'reason ?: ?GPU Hang'
      - '\bring \S+ timeout(?:, (?:signaled|but soft|last signaled)|$)'
      - 'qcm fence wait loop timeout'
      - 'queue preemption (?:time ?out|failed)'
      - 'MES (?:failed to respond|might be in unrecoverable)'
      - 'amdgpu.{0,60}(?:GPU reset(?: begin|\(\d+\))|Failed to (?:evict|quiesce)|preemption (?:failed|time ?out)|device wedged|Waiting for fences timed out)'
      - '(?:amdgpu|kfd|\[drm).{0,80}(?:time(?:d )?out waiting for|(?:fence|flush|ring|job|IB test|flip_done|fence wait).{0,20} timed? ?out\b|unrecoverable state|GPU (?:recovery|hang|lockup)|ring \S* ?reset|mode[12] reset|failed to (?:remove (?:hardware )?queue|suspend process|unmap legacy queue)|Resetting wave fronts|VRAM is lost)'
      - 'The CS has been (?:rejected|cancelled)'
      - '\bGPU hang (?:detected|occurred)'
      - 'task \S+ blocked for more than \d+ seconds'
      - 'soft lockup - CPU'
      - 'amdgpu.{0,80}(?:not done with your previous command|\bno response\b|not responding|failed to respon[ds]|device lost from bus|failed to halt|\bring \S+ test failed)'
      - 'amdgpu.{0,80}\b(?:is hung|hang detected|Suspending all queues failed)'
    explanation: The GPU stopped answering.
    hint: Read the kernel log, and check that the GPU still works. A hang can come from the driver or the firmware.
  - id: watchdog
    outcome: hang
    signature: a watchdog timed out
    patterns:
      - 'Watchdog caught collective operation timeout'
      - 'watchdog got stuck'
      - 'the launch timed out and was terminated'
      - '\bwatchdog time(?:d )?out'
      - '\*\*\*Timeout\b|\+{5} Timeout \+{5}|Failed: Timeout\b|\d - \S+ \(Timeout\)'
      - '\bTimeoutExpired: '
      - 'DUE TO TIME LIMIT'
      - 'hard LOCKUP|rcu_\w+ (?:self-)?detected stall'
      - 'Timeout \(\d+:\d\d:\d\d\)!'
    explanation: A watchdog ended work that made no progress.
    hint: Rerun with AMD_LOG_LEVEL=3, or NCCL_DEBUG=INFO for a collective, to see the last call.
  - id: timeout
    outcome: hang
    exit_codes: [124]
    signature: timed out
    explanation: The run did not end within its time limit.
    hint: If it is only slow, raise --timeout.

  # The GPU was not used
  - id: cpu-fallback
    outcome: no_gpu
    anywhere: true
    signature: &fell-back fell back to the CPU
    patterns:
      - 'failed to initialize (?:ROCm|HIP|CUDA): '
      - 'offloaded 0/\d+ layers to GPU'
      - 'no (?:compatible|usable) (?:amdgpu devices|GPUs?) (?:were |was )?(?:discovered|found|detected)'
      - 'msg="inference compute" id=\S+ library=cpu'
      - 'Ignoring visible gpu device'
      - 'Skipping registering GPU devices'
      - 'amdgpu is not supported'
      - '\b<<gpu>>\b.{0,160}\b(?:(?:fall(?:ing|s)?|fell)[ -]?back (?:to|on)|(?:default|revert)(?:ing|ed|s)? to) (?:(?:using|the) )*CPU\b(?! (?:proxy|memory|RAM|copy|timers?))'
      - '(?:<<lacks>>.{0,80}\b<<gpu>>\b|\b<<gpu>>\b.{0,80}<<lacks>>).{0,120}\b(?:switch(?:ing|ed)? to|(?:runs?|running|training|continuing|proceeding|executed?) (?:only )?(?:on|in|with)|using|use) (?:the )?CPU(?:[ -](?:only|instead|mode|backend|device))*\s*(?:$|[.!,;)"(])'
      - '<<start>>(?:falling|fell) back to (?:the )?CPU\W*$'
      - '\bGPU will not be used'
      - 'FINALLY: opencl (?:is NOT AVAILABLE|PREFERENCE=\w+ is NOT AVAILABLE)'
    unless: &one-part
      - '^(?!.*\bno (?:\w+ )?GPUs? ).*\b(?:operators?|ops?|operations?|layers?|nodes?|tensors?|offload\w*|decod\w+|encod\w+|tokenizer|VAE|optimizer|reference)\b.*\bCPU\b'
      - '\b(?:if|otherwise|when|to force|you can)\b.*\bCPU\b'
      - '\bCPU devices? <<found>>'
      - '^\s+(?:raise|if|assert|case|print|warnings\.warn)\b'
      - '^\s*--?\w'
      - &quoted-source '(?:^|[:>])\s{3,}\S.*\w\(f?["'']'
    cancelled_by: &gpu-in-use
      - 'Created (?:TensorFlow )?device \(?\S*device:GPU:\d'
      - 'offloaded [1-9]\d*/\d+ layers to GPU'
      - 'msg="inference compute" id=\S+ .{0,30}library=rocm'
      - '\bDevice: cuda:\d+ AMD '
    explanation: &fell-back-why The program did not find a GPU that it could use, and ran on the CPU.
    hint: &fell-back-hint Run `bisect-rocm doctor`, and check that this release supports the card.
  - id: no-device
    outcome: no_gpu
    anywhere: true
    signature: no GPU was found
    patterns:
      - '\bno (?:HIP|CUDA) GPUs are available'
      - '\bno (?:ROCm|HIP)-capable device'
      - '(?:hip|ROCM_|HIP_)Error_?No_?Device\b'
      - '^\W*(?:(?:error|warning|fatal|\w+Error)\W+)?no (?:(?:AMD|HIP|ROCm|OpenCL|supported|suitable|available|visible) )*(?:GPUs?|GPU devices?|devices?) (?:is |are |was |were )?(?:found|available|detected)'
      - 'ROCk module is NOT loaded'
      - '/dev/kfd.{0,40}(?:Permission denied|No such file|not permitted|Cannot allocate|Invalid argument|Bad address|temporarily unavailable)'
      - 'Incompatible kernel and userspace'
      - 'failed call to hipInit'
      - '\bhsa_init(?:\(\))? failed'
      - '\bhipInit\W+(?:Returned )?(?:hipError)?Invalid ?device\b'
      - 'amdgpu not found in modules'
      - 'not compiled with GPU offload support'
      - 'kfd.{0,30}skipped device \w+:\w+, PCI rejects atomics'
      - 'Failed to open /dev/kfd|Unable to open /dev/kfd'
      - 'No AMD GPUs specified|Driver not initialized \(amdgpu'
    unless:
      - '^\s+(?:raise|if|assert|case)\b'
      - 'Error response from daemon|error gathering device information'
      - *quoted-source
    cancelled_by: *gpu-in-use
    explanation: The runtime saw no usable GPU.
    hint: Run `bisect-rocm doctor`, and check that this release supports the card and the host's driver.
  # Weaker signs, which a program that uses both the CPU and the GPU can print too.
  - id: cpu-device
    outcome: no_gpu
    anywhere: true
    signature: *fell-back
    patterns:
      - '<<start>>(?:using|use|(?:running|training|inference) (?:on|with)|selected)(?: the)?(?: (?:torch |compute )?device| backend)?[ :=''"]+cpu(?: device| backend| only| for (?:training|inference|computation))?\W*$'
      - '<<start>>(?:(?:py)?torch |jax |default |current |selected |active |compute |training |inference |accelerator |target ){0,2}(?:device|backend|platform)(?: type| name| in use| used)? ?(?:[:=]|is|set to) ?[''"]?cpu(?::0)?\W*$'
      - 'Device set to use cpu'
      - '\[CpuDevice\(id=0\)\]'
      - '\[PhysicalDevice\(name=.\S+CPU:0., device_type=.CPU.\)\]'
      - '\b(?:providers?|lists)(?: to| are)?\W+(?:AzureExecutionProvider\W+)?CPUExecutionProvider.\]'
      - '(?:ROCM|MIGraphX)ExecutionProvider.? is not in available provider'
      - 'Failed to create (?:ROCM|MIGraphX)ExecutionProvider'
      - '\btorch-\d\S+ CPU(?: \(|\s*$)'
      - 'Setting ds_accelerator to cpu'
      - 'Automatically detected platform cpu|No platform detected, vLLM is running on UnspecifiedPlatform'
      - '\bGPU available: \w+(?: \(\w+\))?, used: False'
      - 'FP16 is not supported on CPU'
      - '\b(?:running|run|starting) in CPU[ -](?:only )?mode'
      - '\bno accelerator is found'
      - 'caught exception .(?:Found no NVIDIA driver|Torch not compiled with CUDA)'
      - '(?:CUDA|HIP) initialization: (?:Found no|Unexpected error|\w+ unknown error|The \w+ driver)'
      - '\bno (?:<<kind>>[ /-]){0,3}(?:GPUs?|(?:CUDA|ROCm|HIP|OpenCL|HSA|GPU|AMD)(?:[ -]\w+)? (?:devices?|agents?|platforms?))(?:/TPU|\(s\))? (?:(?:is|are|was|were|has been|could be) )?<<found>>'
      - '(?:<<start>>|[:.!] |but )(?:AMD )?(?:GPUs?|CUDA|ROCm|HIP|OpenCL)(?: (?:devices?|GPUs?|acceleration))? (?:(?:is|are|was) )?(?:not (?:available|detected)|unavailable)\s*(?:$|[.!,;:-])'
      - '<<start>>(?:AMD |ROCm )?GPU(?: device)?s? (?:was )?not found'
      - '\b<<cannot>> (?:find|detect) (?:any |an? )?(?:<<kind>>[ -]){0,3}GPU(?: device)?s?\s*(?:$|[.!,;])'
      - '\b(?:cuda|hip|gpu|rocm)(?:\.| | is |_)(?:is_)?available(?:\(\))?[\s:=?>"''-]{1,12}(?:False|No)\b'
      - '\bNum(?:ber of)?[ _](?:<<kind>> )*(?:GPUs|(?:GPU|HIP|CUDA|ROCm) devices)(?: <<found>>)?\s*(?:[:=]|is)\s*0\s*$'
      - '\b(?:<<found>> GPUs|GPUs <<found>>)\s*[:=]\s*(?:0|\[\])\s*$'
      - '(?:\b(?:HIP |GPU |CUDA |cuda\.)device|<<start>>(?:GPU|device))[ _]count(?:\(\))?\s*[:=]\s*0\s*$'
      - '\b(?:found|detected) 0 (?:(?:ROCm|HIP|GPU|CUDA|OpenCL) (?:devices|agents)|(?:<<kind>> )?GPUs)'
      - '\b0 Physical GPUs'
      - '^\W*(?:(?:use|using|has|have)[ _])?(?:GPU|ROCm|HIP)(?: (?:enabled|detected|found|support))?\s*[:=?]\s*False\s*$'
      - '\b(?:tests?|target region|kernel) (?:passed|ran|executed|was executed|is running) on (?:the )?host\W*$'
      - 'hipError(?:InvalidDevice|InsufficientDriver)\b.*HIPFunctions'
      - '\b(?:compute|backend|accelerator)=[''"]?cpu\b'
      - '\b(?:using|installing|running|loaded) (?:the |a )?CPU[ -](?:only|version|build)\b'
      - '\bno <<gpu>>(?: or <<gpu>>)?(?: [\d.+]+)? (?:support|acceleration|hardware) (?:is |was )?<<found>>'
      - '\b(?:ROCm|HIP|HSA|OpenCL)\W+no (?:agents?|devices?|GPUs?) (?:was |were )?<<found>>'
      - '\b(?:no|none of the) (?:<<kind>> ){0,3}(?:devices?|GPUs?) (?:(?:can|could) be used|left|(?:is|are) (?:usable|supported))\b(?! (?:for|to|as|by|with)\b)'
      - '\b(?:there (?:is|are)|found|detected) no (?:<<kind>> ){1,3}(?:devices?|GPUs?)\s*(?:$|[.!,;])'
      - 'compiled without (?:GPU|ROCm|HIP) support'
      - 'CL_DEVICE_TYPE_GPU\W+No devices found'
    unless: *one-part
    cancelled_by:
      - 'Created (?:TensorFlow )?device \(?\S*device:GPU:\d'
      - 'offloaded [1-9]\d*/\d+ layers to GPU'
      - 'msg="inference compute" id=\S+ .{0,30}library=rocm'
      - '\b(?:device(?: type)?|backend|running on|training on|using)[ :=''"]+(?:the )?(?:cuda|gpu|hip|rocm)(?::\d| device|\W*$)'
      - '\b(?:cuda|hip|gpu|rocm)(?:\.| | is |_)(?:is_)?available(?:\(\))?\W{1,12}(?:True|Yes)\b(?!.*used: False)'
      - 'ROCm (?:platform )?is available|detected platform rocm|found [1-9]\d* ROCm devices'
      - '\b(?:Rocm|Gpu)Device\(id='
      - '\b(?:device|GPU)(?: name| #?\d+)? ?: (?:AMD )?(?:Radeon|Instinct)'
      - 'CL_DEVICE_TYPE_GPU\W+Success'
      - '^\s*Number of devices:?\s+[1-9]'
      - '^(?!.*(?:request|want|ask|prefer|trying|specified)).*providers?(?: to)?\W+(?:ROCM|MIGraphX)ExecutionProvider'
    explanation: *fell-back-why
    hint: *fell-back-hint
  - id: no-opencl-device
    outcome: no_gpu
    anywhere: true
    signature: no OpenCL device was found
    patterns:
      - '^\s*Number of (?:devices|platforms):?\s+0\s*$'
      - '^ERROR: clGet(?:Device|Platform)IDs\(-1'
    cancelled_by:
      - '^\s*Number of devices:?\s+[1-9]'
      - '^\s*Device Name:?\s+gfx'
    explanation: OpenCL lists no device.
    hint: Run `bisect-rocm doctor`, and check that this release's OpenCL supports the card.
  - id: gpu-init-failed
    outcome: no_gpu
    signature: the GPU runtime did not start
    patterns:
      - 'Found no NVIDIA driver'
      - 'Torch not compiled with CUDA enabled'
      - 'Torch is not able to use GPU'
      - '\bhipErrorInvalidDevice\b'
      - 'hsa api call failure at.*rocminfo'
      - '\bCL_(?:DEVICE|PLATFORM)_NOT_FOUND'
      - 'clGet(?:Device|Platform)IDs.{0,20}(?:\(-1(?:001)?\)|NOT_FOUND)'
      - 'Unable to initialize backend .(?:rocm|gpu)'
      - 'Failed to infer device type'
      - '\b(?:could not|cannot|can.t|failed to|unable to) (?:find|detect) (?:any|an?) (?:\w+ ){0,2}(?:GPU|device)s?\b(?! (?:function|library|code|kernel))'
      - 'hipErrorInsufficientDriver'
      - 'is not (?:a )?member of "(?:video|render)" group'
      - 'Unknown backend:? .(?:gpu|rocm)'
      - '\bno (?:[\w-]+ ){0,3}(?:GPU|device|agent|platform|adapter)s?(?:\(s\))? (?:\w+ ){0,2}<<found>>'
      - '\b<<cannot>> (?:init\w*|open|access|detect|find|enumerate|get) (?:the |an? |any )?(?:<<kind>> ){0,2}(?:GPUs?|(?:HIP|HSA|ROCm|OpenCL|CUDA)(?: runtime| devices?| platforms?)?)\s*(?:$|[.!,:;(])'
      - '\b<<gpu>>(?: device| support)?s? (?:is |are |was )?(?:not (?:available|detected)|unavailable)'
      - '\b(?:GPU|device)s? not found|\bno (?:<<kind>> ){1,2}(?:GPU|device|platform)s?[!.]*$'
      - '(?:requires?|needs?) (?:an?|at least one) (?:<<kind>> )?GPU|only works on .{0,30}GPUs|cannot find any torch accelerator'
      - 'torch\.cuda\.is_available\(\) is False'
      - 'Invalid CUDA .device='
      - '0 active drivers'
      - 'no supported devices found for platform'
      - 'no platforms that are instances of gpu'
      - 'No GPU/TPU found|ProcessGroupNCCL is only supported with GPUs'
      - '\bhipGetDeviceCount\b.{0,40}(?:fail|error)'
      - '\bhsa_?init\b.{0,40}(?:fail|error)'
      - '\bPLATFORM_NOT_FOUND_KHR'
    unless: ['(?:^|[\s/])<<compiler>>: |\.\w+:\d+:\d+: (?:fatal )?error: ']
    explanation: The program could not open a GPU.
    hint: Run `bisect-rocm doctor`, and check that the framework is a ROCm build.

  # Memory ran out
  - id: host-oom
    outcome: oom
    signature: out of host memory
    family: host-oom
    patterns:
      - 'std::bad_alloc'
      - '(?<![a-z])(?:_Array)?MemoryError\b'
      - 'Cannot allocate memory(?! in static TLS)'
      - 'DefaultCPUAllocator: (?:can.t allocate|not enough) memory'
      - 'Out of memory: Kill'
      - '\boom[-_]kill'
      - 'Killed signal terminated program'
      - 'CL_OUT_OF_HOST_MEMORY'
      - '(?:^|: line \d+: +\d+ )Killed(?:\s*$|\s{2,})'
      - '\bOOMKilled\b(?!\W+false)'
      - 'killed by signal: Killed|died with <Signals\.SIGKILL|exited on signal 9\b|failed \(exitcode: -9\)'
    explanation: The host ran out of memory.
    hint: Free some memory, or make the reproducer smaller.
  - id: device-oom
    outcome: oom
    signature: out of memory
    patterns:
      - '\bout of (?:\w+ )?memory'
      - 'OutOfMemory'
      - '_OUT_OF_(?:MEMORY|RESOURCES|DEVICE_MEMORY)'
      - 'hipErrorMemoryAllocation'
      - '\bOOM when allocating'
      - '\bRESOURCE_?EXHAUSTED'
      - '\b(?:failed|unable|could not|cannot|can.t)(?: to)? allocate\b'
      - '(?:BLAS|SPARSE|FFT|miopen)_?(?:STATUS)?_?ALLOC_?FAILED'
      - 'rocblas_status_memory_error'
      - 'CL_MEM_OBJECT_ALLOCATION_FAILURE'
      - '\b(?:not (?:have )?enough|insufficient|no available|ran out of|run out of) (?:\w+ ){0,3}memory'
      - 'memory allocation (?:of \d+ bytes )?fail'
      - '\b(?:larger than|exceeds?|more than|less than desired) (?:the )?(?:\w+ ){0,4}memory'
      - 'requires more (?:\w+ )?memory'
      - '\b(?:not enough|insufficient|out of) VRAM'
      - '\b(?:hip|cuda)(?:Host)?Malloc\w*(?:\(.{0,60}\))? failed(?!.*(?:invalid|illegal))'
      - 'Allocation on device'
      - '\bError(?:OutOfDeviceMemory| allocating)'
      - '\b(?:GPU|HIP|CUDA) OOM\b'
      - '\bmemory (?:is )?(?:not available|exhausted|insufficient)'
      - '\balloc(?:ation)?(?: of .{1,30})? fail(?:ed|ure)'
      - '\ballocate too (?:much|many)|too (?:large|big) (?:to fit|for (?:the )?(?:\w+ )?memory)|does not fit in(?:to)? (?:\w+ ){0,2}(?:memory|VRAM)'
    unless:
      - 'static TLS'
      - 'shared memory'
    explanation: An allocation failed, most likely on the GPU.
    hint: Check that nothing else is using the GPU, or make the reproducer smaller.
  - id: oom-killed
    outcome: oom
    signature: killed for lack of memory
    family: host-oom
    explanation: The engine reports that the kernel killed the run for lack of memory.
    hint: Free some memory, or make the reproducer smaller.
  - id: sigkill
    outcome: oom
    signature: killed for lack of memory
    family: host-oom
    explanation: The run got SIGKILL and nothing explains it, which most often means that memory ran out.
    hint: Look for "Out of memory" in the kernel log.

  # Crashes
  - id: sigsegv
    outcome: segfault
    vague: true
    anywhere: true
    exit_codes: [139]
    signature: Segmentation fault
    patterns:
      - '(?:^|: line \d+: +\d+ |^\[\d+\].{0,20} |Fatal Python error: |Signal: |signal \d+ \(|^zsh: )Segmentation fault(?:\s*$|: | +\(|\)|\s{2,})'
      - 'Segmentation fault +\(core dumped\)'
      - '(?:^|received signal |with signal |died with <Signals\.|Signal 11 \(|\*\*\* )SIGSEGV(?:$|[:,)]| \(| received)'
    unless: &compiler-died
      - '\b(?:clang\S*|hipcc|lld|llc|cc1plus): '
    explanation: The process touched host memory that it does not own.
    hint: Open the stack with `bisect-rocm shell` and get a backtrace with gdb.
  - id: child-sigsegv
    outcome: segfault
    vague: true
    signature: Segmentation fault
    patterns:
      - '\b(?:signal:?|caught|encountered|Exception:) (?:11\b|segmentation|segfault)'
      - '\bsegfault at [0-9a-f]+ ip'
      - '(?:exit status|Exception) 0xc0000005'
      - '\*\*\*Exception: SegFault|\d - \S+ \(SEGFAULT\)'
      - 'terminated by signal SIGSEGV|Segfault encountered|SIGSEGV, segmentation fault|Segmentation fault - invalid memory'
      - 'general protection (?:fault )?ip:'
      - '\bSIGSEGV\W+segmentation (?:fault|violation)|Uncaught SIGSEGV'
    unless: *compiler-died
    explanation: A process of the run touched host memory that it does not own.
    hint: Open the stack with `bisect-rocm shell` and get a backtrace with gdb.
  - id: sigill
    outcome: segfault
    anywhere: true
    exit_codes: [132]
    signature: Illegal instruction
    patterns: ['(?:^|: line \d+: +\d+ |Fatal Python error: )Illegal instruction(?:\s*$| +\(core|\s{2,})']
    explanation: The host CPU met an instruction that it lacks.
    hint: A library may have been built for a newer CPU, such as one with AVX2.
  - id: sigbus
    outcome: segfault
    anywhere: true
    exit_codes: [135]
    signature: Bus error
    patterns: ['(?:^|: line \d+: +\d+ |Fatal Python error: )Bus error(?:\s*$| +\(core|\s{2,})']
    explanation: The process touched mapped memory that has nothing behind it.
    hint: Check that /dev/shm and the disk are not full.
  - id: sigfpe
    outcome: segfault
    anywhere: true
    exit_codes: [136]
    signature: Floating point exception
    patterns: ['(?:^|: line \d+: +\d+ |Fatal Python error: )Floating[ -]point exception(?:\s*$| *\(core|\s{2,})']
    explanation: The host CPU trapped on arithmetic, most often an integer division by zero.
    hint: Open the stack with `bisect-rocm shell` and get a backtrace with gdb.
  - id: no-binary-for-gpu
    outcome: abort
    signature: &no-binary 'hipErrorNoBinaryForGpu: no code object for this GPU'
    family: no-code-object
    patterns:
      - '(?:^\s*"?|guarantee.{0,20}|us: .{0,60}|:\d+: )hipErrorNoBinaryForGpu: (?:Cou\w*n.t|Unable to) find'
    explanation: A loaded library or the program has no code for this GPU.
    hint: &targets-hint Run `bisect-rocm targets` on the ROCm tree to see which library lacks this GPU.
  - id: tensile-library-missing
    outcome: abort
    signature: 'rocBLAS error: no TensileLibrary for this GPU'
    family: no-blas-kernels
    patterns:
      - 'rocBLAS error: (?:Cannot read|Could not (?:load|initialize Tensile)).{0,400}(?:Tensile|library|host)'
    explanation: rocBLAS has no kernels for this GPU.
    hint: Look for this GPU's name among the files in lib/rocblas/library.
  - id: assertion
    outcome: abort
    patterns:
      - '(?P<sig>Assertion [`''‘].+[''’] failed)'
      - '(?P<sig>Assertion failed: .+)'
      - '(?P<sig>GGML_ASSERT[(:].+)'
      - '(?:\bF |\bF\d{4} ).{0,200}?\] (?P<sig>Check failed: .+)'
    unless: ['^\w+Error: ']
    explanation: An internal check failed, and the process aborted.
    hint: Search the component's source for the text of the check.
  - id: uncaught-exception
    outcome: abort
    patterns:
      - '(?P<sig>what\(\): .+)'
      - '(?P<sig>terminating (?:with|due to) uncaught exception.*)'
    explanation: Nothing caught a C++ exception, and the process aborted.
    hint: Run under gdb with `catch throw` to see where it starts.
  - id: fatal-message
    outcome: abort
    patterns:
      - '(?P<sig>terminate called (?:after throwing|without an active).*)'
      - '(?P<sig>LLVM ERROR: .+)'
      - '(?P<sig>\bguarantee\(.+)'
      - '(?P<sig>aborting with error ?: .+)'
      - '^[\d:. -]{10,40} (?-i:F) \S+:\d+\] (?P<sig>.+)'
      - '^(?-i:F)\d{4} [\d:. ]+\S+:\d+\] (?P<sig>.+)'
      - '(?P<sig>(?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): (?:invalid|double|corrupted|unaligned|memory corr).+)'
      - '(?P<sig>double free or corruption|corrupted (?:size vs|double-linked)|(?:stack smashing|buffer overflow) detected)'
    explanation: A library met an error that it cannot go on from, and aborted.
    hint: Open the stack with `bisect-rocm shell` and get a backtrace with gdb.
  - id: child-sigabrt
    outcome: abort
    vague: true
    signature: Aborted
    patterns:
      - '^Aborted\s*$'
      - '\b(?:signal: aborted|Subprocess aborted)'
    explanation: A process of the run aborted.
    hint: Rerun with AMD_LOG_LEVEL=3, or get a backtrace with gdb.
  - id: sigabrt
    outcome: abort
    vague: true
    anywhere: true
    exit_codes: [133, 134]
    signature: Aborted
    patterns:
      - '(?:: line \d+: +\d+ |Fatal Python error: )Aborted(?:\s*$|\s{2,})'
      - '\bAborted +\(core dumped\)'
      - '(?:^|\d\d:\d\d(?::\d\d)?\S* |\]: |\| |received signal |with signal |died with <Signals\.|Signal 6 \(|\*\*\* )SIGABRT(?:$|[:,)]| \(| received)'
    unless: *compiler-died
    explanation: The process aborted.
    hint: Rerun with AMD_LOG_LEVEL=3, or get a backtrace with gdb.

  # Nothing was tested
  - id: compile-error
    outcome: build_error
    first: true
    patterns:
      - '\S:\d+(?::\d+)?: (?P<sig>(?:fatal )?error: .+)'
      - '(?P<sig>error in backend: .+)'
      - '(?P<sig>undefined reference to .+)'
      - '\b(?:ld|lld|lld-link|ld\.\w+): (?P<sig>(?:error:|cannot find) .+)'
      - '(?:^|[\s/])<<compiler>>: (?P<sig>(?:fatal |internal compiler )?error: .+)'
      - '\bCMake Error\b'
      - '\.\w{1,4}"?[:(][\d:,]+\): (?P<sig>(?:fatal )?error(?: \w+)?: (?!in ").+)'
      - '(?:^|/)(?:ld|ld\.\w+|lld): (?!warning)(?P<sig>.*(?:symbol|relocation|multiple definition|final link|DSO).*)'
    explanation: The compiler or the linker failed.
    hint: If the build itself is the bug, give it as the reproducer. Otherwise make the source build on every release.
  - id: build-failed
    outcome: build_error
    patterns:
      - '\b\d+ errors? generated'
      - 'BUILD_PROGRAM_FAILURE'
      - 'HIPRTC_ERROR_COMPILATION'
      - 'Failed to (?:compile|build) (?:opencl|the program|program|kernel)'
      - '\b(?:Code object build|Compilation|clBuildProgram(?:\(\))?) (?:failed|terminated)'
      - 'ninja: build stopped'
      - 'make(?:\[\d+\])?: \*\*\* (?:\[.{0,200}\.o\]|No rule)'
      - 'Error (?:building extension|compiling objects)'
      - 'Failed (?:building|to build) (?:editable|wheel|installable)'
      - 'Configuring incomplete, errors occurred'
      - 'PLEASE submit a bug report to'
      - 'Build did NOT complete successfully'
      - '^configure: error: '
      - '\b(?:compil\w+|link(?:ing|er)?|codegen|kernel build|build)(?: \w+){0,2} (?:has )?failed\b'
      - '\bfailed in (?:llvm-link|llc|opt|lld|ld)\b'
      - '\b<<cannot>> (?:compile|link)\b'
      - '\bCompil(?:e|ation)Error\b'
      - 'make(?:\[\d+\])?: \*\*\* \[.{0,200}(?:CMakeFiles|\.(?:so|a|hsaco|co))'
      - 'error: command .{1,200}(?:cc|\+\+|clang|cmake|ninja). failed'
      - 'A failure occurred in build\(\)'
      - 'metadata-generation-failed'
      - '\b(?:error|failure|failed)(?: while| when| during| in)? (?:compiling|linking|building|compilation)\b'
      - '\b(?:Building (?:wheel|editable)|setup\.py \w+).{0,100} did not run successfully'
      - 'PassManager::run failed'
      - '\bldd?(?:\.\w+)? returned \d+ exit status'
      - '\b(?:error|bad return status)\b.{0,40} (?:for|in|during) (?:\w+ )?(?:build|compilation)\b'
      - '\b(?:Linking|Compiling|compilation) (?:of rule )?\S+ failed'
    explanation: The build failed.
    hint: If the build itself is the bug, give it as the reproducer. Otherwise make the source build on every release.
  - id: loader
    outcome: environment
    patterns:
      - '(?P<sig>undefined symbol: [^\s,]+)'
      - '(?P<sig>[^\s:]{1,300}: cannot open shared object file)'
      - '(?P<sig>version [`''‘]\S+ not (?:found|defined))'
      - '(?P<sig>symbol \S+ version \S+ not defined)'
      - '(?P<sig>error while loading shared libraries: .+)'
      - 'cannot enable executable stack'
      - 'cannot allocate memory in static TLS'
      - '\b(?:invalid ELF header|wrong ELF class|failed to map segment|DLL load failed)'
      - '\b<<cannot>> (?:load|open|find|locate) (?:the )?(?:(?:dynamic|shared|native) )?(?:library|lib\w+\.so)'
    explanation: The loader could not put the program and its libraries together.
    hint: A library is missing or from another release. Add its package with --package, or rebuild for each release with --build.
  - id: missing-module
    outcome: environment
    patterns:
      - '(?P<sig>\b(?:ModuleNotFound|Import|PackageNotFound)Error: .+)'
      - ': No module named \S+$'
      - 'Can.t locate \S+\.pm in @INC'
      - '\b(?:DistributionNotFound|VersionConflict)\b'
      - 'numpy\.dtype size changed|compiled against API version'
      - 'operator torchvision::\w+ does not exist'
      - '\b<<cannot>> import\b'
      - '\b(?:is|are) not installed\b'
      - '\bplease install\b'
    explanation: The interpreter could not import a module.
    hint: Use an image that has the module (--image or --base-image).
  - id: missing-command
    outcome: environment
    exit_codes: [126, 127]
    patterns:
      - '(?P<sig>[^\s:]{1,300}: command not found)'
      - '^\S+: (?:line )?\d+: (?P<sig>\S+: (?:not found|No such file or directory|Permission denied))'
      - '^\S{0,40}(?:sh|env|make): (?P<sig>\S+: (?:not found|No such file or directory|Permission denied))'
      - 'Can.t exec "'
      - '(?:unable to|could not|cannot) find \S+ in (?:the )?\$?PATH'
      - '\b(?:bad interpreter|exec format error|cannot execute|executable file not found)'
      - 'can.t open file .{1,300}\[Errno 2\]'
      - '\b(?:file|module|library|executable|binary|directory|package|compiler|model|checkpoint)(?: \S+)? (?:was |is )?(?:not found|does not exist)'
      - '\S: No such file or directory\W*$'
    explanation: A command or a file is missing, or cannot be run.
    hint: Add its package with --package, or use an image that has it.
  - id: machine
    outcome: environment
    patterns:
      - 'no space left on device'
      - '\b(?:Disk quota exceeded|Read-only file system|Too many open files)'
      - '\b(?:Temporary failure (?:in name resolution|resolving)|Could not resolve host|Name or service not known|Network is unreachable|CERTIFICATE_VERIFY_FAILED|Max retries exceeded with url)'
      - '^E: (?:The repository|Unable to|Failed to fetch|Package|Unmet|Sub-process)'
      - '\b(?:NO_PUBKEY|have unmet dependencies|No matching distribution found|not a supported wheel on this platform)'
      - '\b(?:Error response from daemon|connect to the Docker daemon|manifest unknown|pull access denied)'
      - 'PermissionError: \[Errno 13\]'
      - '^E: .*(?:lock|repository|Release file|not (?:found|signed)|held|dpkg)'
      - '^Err:\d+ \w+:|\b(?:404 +Not Found|403 +Forbidden|401 +Unauthorized)'
      - '^dpkg(?:-deb)?: (?:error|dependency problems)|^Errors were encountered while processing'
      - '\b(?:nothing provides|No match for argument|Unable to find a match|Failed to download metadata|conflicting requests|GPG check FAILED|Hash Sum mismatch|target not found:)'
      - '\b(?:Could not find a version that satisfies|ResolutionImpossible|externally-managed-environment|requires a different Python|PackagesNotFoundError)'
      - '^fatal: (?:unable to access|not a git repo|detected dubious|repository|could not read|destination path)'
      - '^(?:curl: \(\d+\)|docker: )|\bOCI runtime|toomanyrequests|error gathering device information|Unable to find group'
      - '\b(?:HTTP ?Error:? [45]\d\d|ERROR 40[34]|40[134] Client Error|URLError|GatedRepoError|RepositoryNotFoundError|couldn.t connect to .http|Address already in use)'
      - '\bFileNotFoundError: '
      - '^[\w./-]+: (?:cannot|failed to) (?:create|open|access|stat|remove|change) .{1,300}: (?:Permission denied|No such file)'
      - '(?:CUDA_HOME|ROCM_HOME|ROCM_PATH|HIP_PATH)\b.{0,30} not (?:set|defined|found)'
    explanation: The disk, the network or the set-up failed before the reproducer could test anything.
    hint: Mend the cause that the line names, and run again.
  - id: skip
    outcome: skip
    signature: exit code 125
    explanation: The reproducer exited 125, which means that it cannot test this stack.
    hint: Its last lines should say why. To hunt that cause, have the reproducer exit 1 instead.

  # A result is not finite
  - id: nan-value
    outcome: nan
    signature: &nan NaN or Inf in the results
    explanation: The program printed a value that is NaN or infinite.
    hint: &nan-hint If the value is meant to be so, keep it out of the reproducer's output.
  - id: nan-report
    outcome: nan
    anywhere: true
    signature: *nan
    patterns:
      - '\b(?:contains?|containing|holds?|has|have|produce[ds]?|returned|found|detected|encountered|got|received|generated|observed|hit|with all) (?:either |an? |some |[1-9]\d* )?[`'']?(?:inf[`'']?(?:,| or| and|/) ?[`'']?)?nans?\b(?![-_])'
      - '(?<![-\w])nans?(?:(?: or | and |/)infs?)? (?:(?:values?|loss|gradients?) )?(?:(?:was|were|is|are|has been) )?(?:detected|found|encountered|produced|occurred|present|appeared)'
      - '(?:[.!:] |^)nans? in (?:the )?(?:logits|output|loss|gradient|result|tensor)'
      - '(?:\b|_|is|has)nans?(?:\(\w*\))?(?:\.any\(\))?["'']?\s*[:=?]?\s*(?:tensor\()?True\b'
      - '(?:has|is|contains|any)[ _]?inf(?:\(\w*\))?(?:\.any\(\))?["'']?\s*[:=?]?\s*(?:tensor\()?True\b'
      - '(?:(?:number of|num|n)[ _]|^\s*)nans?(?:[ _](?:count|values|elements|iterations))?["'']?\s*[:=]\s*[1-9]'
      - '\bnan[ _]count["'']?\s*[:=]\s*[1-9]'
      - '\bnon-finite (?:loss|values?|gradients?|outputs?|results?)\b'
      - '\bNansException'
      - 'convert float (?:NaN|infinity) to integer'
      - '(?:^|: )NaN loss\b'
      - '\b(?:tensor|output|result|input)s? contains? inf(?:s|inity)?\b'
      - '\bnan location mismatch'
      - 'Tensor had (?:NaN|Inf)'
      - '(?:\b|_)<<result>>(?: [\w.]+)? (?:is|are|was|were|became|becomes|went|turned|has become) (?:all |either )?(?:(?:inf|infinite|infinity) or )?(?:<<nan>>|infinite)\b(?![-_])'
      - '(?:\b(?:all|only|full of|became|becomes)|\w (?:is|are)) nans?\s*(?:$|[.!,;)(]|(?:at|in|on|after|for)\b)|(?:^\W*|[:,\]] )nans? (?:in|at|on|among) (?:\w+ ){1,3}[#(\[]?\d|\bnans? in [\w ]{1,30}[:=?] *(?:tensor\()?True|^\W*error\b.{0,80}\(nans?\)'
      - '\bnans?[ _](?:ratio|fraction|rate|percent\w*)\W{1,3}(?:0\.0*)?[1-9]'
      - '(?<![-\w])(?:nans?|infs?|infinity|non-?finite)(?:(?: or | and |/)(?:infs?|infinity|nans?))? (?:values? )?(?:(?:detected|found|encountered) )?in (?:the )?(?:\w+ ){0,2}<<result>>\b'
      - '\b(?:detected|found|encountered|got) (?:an? |[1-9]\d* )?(?:inf|infinite|non-?finite)(?: <<result>>| in\b|\W*$)'
      - '(?<![\w.])[1-9]\d*(?:/\d+)? (?:nans|nan (?:values|elements|entries))\b'
      - '(?:\b(?:is_?finite|all[ _]finite)|^\W*finite)(?:\(\w*\))?(?:\.all\(\))?["'']?\s*[:=?]\s*(?:tensor\()?False\b'
      - '\bNaN at (?:index|step|iter\w*|epoch|position|layer)\b'
      - 'DIVERGED_NANORINF|diverged with loss = NaN|Invalid loss, terminating'
      - '(?<![-\w])nans? (?:elements|entries|indices|positions|locations|rows|values)\W{1,3}(?:tensor\()?\[+ *\d'
      - '\w nans?(?: (?:count|values|elements))? ?[:=] ?(?:tensor\()?[1-9]\d*(?![\d.])'
    unless:
      - '\b(?:no|not|never|without|none|zero|if|whether|when|check(?:s|ing)? (?:for|that)|may|might|could|can|will|should|replac\w+|ignor\w+|test(?:s|ing)? for|allow\w*|avoid\w*|prevent\w*|handl\w+)\b.{0,50}(?:nan|\binfs?\b|infinit|non-finite)'
      - '(?:nans?|inf)\b.{0,60}\b(?:will be|as expected|(?:is|are) (?:expected|normal|ignored|allowed))'
      - '\bnans? (?:in|at|on) [\w ]{1,30}[:=?] *(?:tensor\()?(?:False|no)\b'
      - '(?<![\d.])0 nan|\b(?:fill|default|missing|padding|sentinel|best)\b.{0,20} (?:is|are) nan'
      - '(?:nans?|infs?|detected|found|encountered|values|outputs?|results?)["'']?\s*[:=?]\s*(?:tensor\()?(?:False|0|no|none)\b(?!.*\bTrue\b)'
      - '(?:equal|allow|skip|ignore|check|filter|detect|disable|replace|propagate|remove|mask|stop|terminate|raise|error|supports?)\w*[_ -]nan|_(?:on|if|for)_(?:nan|inf)'
      - '\b(?:nan (?:check|support|handling|test)|(?-i:PASSED|RUN|OK)\b)'
      - '^\s+(?:raise|assert|print)\b'
      - '\b(?:loss scal|overflow|quiet_NaN|signaling_NaN|reducing|scaler)'
      - 'warn(?!.*(?:loss|grad|logit|output|result))|NaN or Inf found in input tensor'
      - '^\s*(?:--?\w|def |test_)|::test_'
    explanation: The program reported a value that is NaN or infinite.
    hint: *nan-hint
  - id: nan-exception
    outcome: nan
    signature: *nan
    patterns:
      - '(?:error|exception|fatal|failed|assert\w*|abort\w*|stopping|exiting)\b.{0,200}(?<![-\w/.])(?:<<nan>>|infs? or|must be finite)\b(?![-_/=]|\.\w)'
      - '(?<![-\w/.])<<nan>>\b(?![-_/=]).{0,100}\b(?:abort|stopp|exit|terminat)ing'
      - '(?:error|assert)\w*\b.{0,100}\bis(?:nan|finite)\('
      - 'NanLossDuringTraining'
      - 'contains invalid numeric entries|\b(?:input|array|matrix|tensor)s? must not contain infs'
    unless:
      - '\b(?:no|0|without) nans?\b'
      - '\b(?:FAILED|ERROR) \S+::|\[  FAILED  \]'
      - '\b(?:Attribute|Name|Type|Key|Syntax)Error'
    explanation: The run ended over a value that is NaN or infinite.
    hint: *nan-hint
  - id: nan-warning
    outcome: nan
    anywhere: true
    warning: true
    signature: *nan
    patterns:
      - 'RuntimeWarning: invalid value encountered in (?!\w*(?:divide|_scalars))'
      - 'NaN or Inf found in input tensor'
      - 'warn.{0,100}(?<!no )(?<!not )(?:\bnans? (?:values? )?(?:detected|found|encountered)|\b(?:contains|found|detected|encountered) nan|\bnans=[1-9]|non-finite loss)'
    explanation: A library warned of a value that is NaN or infinite.
    hint: In a hunt, this does not count if the good end prints it too.

  # Other failures
  - id: no-code-object
    outcome: error
    signature: *no-binary
    family: no-code-object
    patterns:
      - 'hipErrorNoBinaryForGpu'
      - '\bHIP_ERROR_NoBinaryForGpu'
      - 'Unable to find code object for all current devices'
      - 'No compatible code objects? found'
      - 'no kernel image is available'
      - 'No device code available for (?:function|agent)'
    explanation: A loaded library or the program has no code for this GPU.
    hint: *targets-hint
  - id: invalid-device-function
    outcome: error
    signature: invalid device function
    family: no-code-object
    patterns:
      - 'invalid ?device ?function'
      - 'device kernel image is invalid'
      - 'hipErrorInvalid(?:Image|KernelFile)'
    explanation: A kernel was launched that has no code for this GPU.
    hint: *targets-hint
  - id: code-object-not-loaded
    outcome: error
    signature: shared object initialization failed
    family: no-code-object
    patterns:
      - 'shared object initialization failed'
      - '(?:hip|ROCM_|HIP_)Error_?SharedObjectInitFailed'
    explanation: HIP could not load a code object, which is how 6.0 reports that there is none for this GPU.
    hint: *targets-hint
  - id: exception
    outcome: error
    patterns:
      - '(?:^|[\]:)] +|[>\]]:|^E +)(?:\w+\.)*(?P<sig>(?-i:[A-Z]\w*(?:Error|Exception)|Exception)(?:: .+|:?\s*$))'
    unless:
      - '(?:ChildFailed|CalledProcess|EngineDead|ProcessRaised|ProcessExited)(?:Error|Exception)'
      - 'Engine (?:core initialization|process) failed'
    explanation: The program ended with an exception.
    hint: The traceback in the log shows the call that raised it.
  - id: wrong-result
    outcome: error
    anywhere: true
    patterns:
      - '^\s*(?:(?:Tests?|Result|Verification|Validation|Check)\W{1,4})?FAILED(?<=(?-i:FAILED))(?:!+|\.?\s*$|: +(?!0+\b(?!\.)))'
      - '^\s*(?:Test|Verification|Validation) failed(?:[!.]*\s*$| at\b)'
      - '^\[  FAILED  \] (?P<sig>[A-Za-z_][^\s,]+)'
      - '^\[  FAILED  \] [1-9]'
      - '^\s*Result = FAIL\b'
      - '^(?:Forward|Backward) [\w ]{1,40} Failed: '
      - '^\W*(?!expected)(?:\w+ ){0,3}(?:test|verification|validation|correctness|accuracy check|result)s?\W{1,6}(?-i:FAIL(?:ED)?)[!.]*\s*$'
      - '^\s*(?-i:FAIL)[!.]*\s*$'
      - 'Out of bounds values : [1-9]\d* FAILED'
      - '^\d+% tests passed, [1-9]\d* tests failed'
      - '^=+ [1-9]\d* failed\b.* in [\d.]+s'
      - '^(?-i:FAILED) \((?:failures|errors)=[1-9]'
      - '^\W*(?:error\W+)?results? (?:do(?:es)? not match|mismatch|(?:is|are) (?:incorrect|wrong))[!.]*\s*$'
      - '^\W*(?:error\W+)?(?:incorrect|wrong) (?:results?|output|answer)[!.]*\s*$'
      - '^(?:[\s()]+[-+]?\d[\d.e+-]*){3,}[\s)]+fail(?:ed)?\s*$'
    explanation: The program's own check of its results failed.
    hint: Compare the log with the good end's.
  - id: test-failure
    outcome: error
    first: true
    patterns:
      - '^(?-i:FAIL)(?:ED|:) (?P<sig>\S+)'
      - '^\S+: Failure$'
    explanation: A test failed.
    hint: Compare the log with the good end's.
  - id: api-error
    outcome: error
    vague: true
    first: true
    patterns:
      - '\b(?:HIP|ROCm|CUDA|rocBLAS|hipBLAS\w*|MIOpen|NCCL|RCCL|OpenCL|HSA)(?:\(HIP\):)? (?:runtime )?(?:error|failure)\b(?!s?\W*(?:0|none|no error|hipSuccess)\b)'
      - '\b(?-i:hipError[A-Z]|HIP_ERROR_|HSA_STATUS_ERROR)'
    explanation: A call into ROCm returned an error.
    hint: Rerun with AMD_LOG_LEVEL=3 to see the call.
  # Signs of failure in a run that exits 0. They are loosely worded, so the good end's own are excused.
  - id: verdict
    outcome: error
    anywhere: true
    despite_status: true
    patterns:
      - '(?:\b|_|(?-i:(?=[A-Z])))<<check>>(?:\b|_|(?-i:(?=[A-Z])))(?:(?![.;] ).){0,60}?\b(?:failed|FAIL|fails|unsuccessful|did not (?:pass|succeed)|not (?:passed|successful))\b'
      - '\bfail(?:ed|s)?[ _](?:the |to )?(?:\w+ )?(?:<<check>>|verify|validate|converge)\b(?!\W{0,3}\s*$(?<=:))'
      - '(?:^|[\s:=|\[(.,*])(?-i:FAIL(?:ED|URE)?|FAULTY|MISMATCH|INCORRECT|WRONG|BAD|BROKEN|CORRUPT(?:ED)?|NOK|NOT OK|NOT PASSED|UNSUCCESSFUL)(?:[\s!.|\])*,]*$|[\])]| +[(\[|-]|!|: | (?:at|with|in|on|for)\b)'
      - '^\W*(?-i:FAIL(?:ED|URE)?|MISMATCH)\s+(?!TO\b|to\b)\S'
      - '(?:\.\.\.|\d\)?\s|\b(?:status|results?|verdict|outcome)\W)\W{0,12}(?:fail(?:ed|ure)?|incorrect|wrong|mismatch)[!.|\s]*$'
      - '(?:\.\.\. ?|\b(?:status|result|verdict|<<check>>): +)error[!.\s]*$|^(?!.*(?:load|prob|try|init|lock))[\w ()=,-]{1,50}(?::| ->) +failed[!.]*$|\bbug (?:is |was )?(?:reproduced|detected|confirmed)'
      - '^\W*(?:fail(?:ed|ure)?|mismatch|incorrect|not correct)[!.*\s]*$|^not ok \d|^\W*(?:mismatch[:!]|differences? found)|\bnot all (?:tests|checks) passed'
      - '(?<![\w./])(\d+) ?(?:/|of|out of) ?(?!\1\b)\d+ (?:tests|checks|cases) passed\W*$|\bpassed:? (\d+) ?(?:/|of|out of) ?(?!\2\b)\d+(?: tests| checks| cases)?\W*$|\btests?\b.{0,30}[^\w.][1-9]\d* failures?\W*$'
      - '\b(?:does|did) not (?:validate|verify)\b|\bnon-?matching\b.{0,80}: [1-9]\d*\s*$'
      - '(?<![\w./:-])[1-9]\d*(?: ?(?:/|of|out of) ?\d+)? (?:\w+ )?(?:tests?(?:\(s\))?|checks?|cases?|examples?|comparisons?) (?:have |has )?failed'
      - '\bpass(?:ed|es)?\b.{0,40}[^\w.][1-9]\d* fail(?:ed|ures?)\b(?!\s*[:=])|(?<![\w.])[1-9]\d* failed\W+\d+ passed|\bpassed \d+\W+failed [1-9]'
      - '(?:^\W*|[,|;:(\]] *|\d +|\b(?:tests?|total|of|cases|num|n|found|with)[ _])(?:<<faults>>(?:[ _](?:<<items>>|count|found))?|(?:error|failure)[ _]count|mismatch[ _]rate|(?:bad|corrupt(?:ed)?|different|differing)[ _]<<items>>)["'']?\s*[:=]\s*[1-9]\d*(?:(?![\w.])|\.\d+%)'
      - '(?:^\W*|[:,()] ?|\b(?:found|with|were|are|detected|total of|had|has) )[1-9]\d* (?:\w+ )?errors\s*(?:$|[^\w\s]|(?:found|detected|in|out of|of)\b)|\b[1-9]\d* (?:errors (?:found|detected)|(?:sequential|consecutive) errors)\b|^\W*errors? (?:found|detected)\W'
      - '(?<![\w.])(?:[1-9]\d*(?:\.\d+%)?|0\.0*[1-9]\d*%)%? (?:mismatch(?:es|ed|ing)|miscompares|differences|(?:wrong|incorrect|bad|corrupt(?:ed)?) <<items>>|(?:of )?<<items>> (?:wrong|incorrect))'
      - '\b<<answer>>s?(?: \w+){0,3} (?:<<unequal>>|mismatch(?:ed)?|not correct|out of tolerance|(?:is|are|was|were) (?:incorrect|wrong|corrupt(?:ed)?|garbage))\b'
      - '\b<<side>> (?:and \w+ )?(?:differ|disagree|do not (?:match|agree)|are different)[!.]*$|\bdata (?:mismatch|is corrupt)|\] (?:is )?(?:wrong|incorrect)\b|\b(?:result|answer|checksum)s? (?:is|are) invalid'
      - '\b(?:incorrect|wrong|invalid|unexpected|inconsistent|got different) (?:results?|answers?|checksum|sum)\b|\b(?:incorrect|wrong|garbage|corrupt(?:ed)?) (?:outputs?|values?)\b(?! (?:for|of|type|format|shape|size|dir))'
      - '\bmismatch(?:ed|es)? (?:at|found|detected|elements|in (?:index|row|<<answer>>))\b|\b(?:found|detected) (?:an? )?mismatch|\b(?:large|significant|huge) (?:numerical )?(?:differences?|discrepanc\w+|errors?|mismatch)(?: detected| found| observed|!|\s*\*)'
      - '(?<!max )(?<!maximum )(?<!largest )(?<!worst )(?<!abs )(?<!rel )\b(?:error|wrong|differs?|difference) at (?:index|element|position|i ?=|\[?\(?\d+[\]):,])'
      - '\bexpected\W{1,3}-?\d\S*\W+(?:but )(?:got|found|was)\W{1,3}-?\d|\d,? (?:but )?should (?:be|have been) -?\d'
      - '\b(?:allclose|(?:all|they) (?:close|equal)|(?:torch|np)\.\w*equal|match(?:es)?|correct(?:ness)?|passed|pass|verified|success|identical|met|<<answer>>s? (?:are )?(?:equal|close|ok|valid))(?:\(.{0,60}\))?["'']?\s*[:=?]\s*(?:tensor\()?(?:False\b|no\W*$)'
      - '\b(?:Tensor-likes|Scalars|Arrays|Tensors) are not (?:almost )?(?:close|equal)|Not equal to tolerance'
      - '\b(?:error|difference|diff|residual|deviation)\b.{0,40}(?:exceeds|exceeded|above|(?:larger|greater) than|outside) (?:the )?(?:\w+ )?(?:tolerance|threshold)|\berror (?:is )?too (?:large|high|big)'
      - '\b(?:solver?|solution|simulation|iteration|training|loss) (?:has )?(?:diverged|did not converge)'
      - '(?:❌|✗|✘).*(?:\d\.\d|fail|differ|match|wrong|incorrect|error|test)|(?:\d\.\d|test|check|match|result|correct).*(?:❌|✗|✘)'
      - '\b(?:comput(?:e|ation)|calculation|hardware|verification|validation|correctness|checksum|data) errors?(?:!|\.?\s*$| (?:detected|found)\b)|\b(?:data|memory) corruption detected'
    unless:
      - &excused '\b(?:expected(?:ly)? (?:to )?(?:fail|error|exception)\w*|as expected|xfail|known (?:failure|issue)|if|whether|unless|may|might|would|will be|in case|retry\w*|falling back|fall ?back|ignor\w+|skipp(?:ing)|continuing|proceeding|optional|harmless|benign|non-?fatal|instead|another|disabl\w+|TODO)\b'
      - &low-level '^(?!.*(?-i:ERROR|FAIL|Error:))(?:.{0,100}?(?:\b(?-i:DEBUG|WARN|TRACE)\b|warning\b|\bnote:|NCCL INFO))|^(?:[\d:. -]{10,40} [IW] |\[?[IW]\d{4})'
      - &listing '^\s*(?:--?[a-z][\w-]*[ =,]|(?:\d+ +\| +)?(?:raise|except|assert|return|print\w*|def|echo|std::)\b|\S -> |\+ )|\w(?<!Error)\(f?["'']'
      - '^(?!.*(?<![\w./])(?<!of )[1-9]\d* (?:\w+ )?fail)(?!.*\w (?<!, )(?<!and )0 \w+ fail)(?!.*fail\w*\s*[:=]\s*[1-9]).*(?:\b(?:no|0|zero|none|without)(?:/\d+)? (?:[\w()]+ ){0,3}(?:fail|error|mismatch|wrong|incorrect|differ)|(?:fail|mismatch|incorrect|wrong|error)\w*(?: \w+){0,2}[\s:=|)\]"'']+(?:0(?![.\dx])|0\.0+\b|none\b|false\b|no\b|\[\]))'
      - '\b(?:epoch|top-?\d|correctable|packets|(?-i:OK))\b.*errors|(?<![\w.])0(?: ?/ ?| of | out of )\d+ <<items>>|(?<!not )\bwithin (?:the )?tol'
      - '\b(?:shape|size|dim\w*|d?type|name|layout|length|rank|timing|time)s? (?:mismatch|<<unequal>>)|the same (?:shape|size|d?type|device|length)|(?:prefix|pattern|regex|name|criteri\w+|condition)[ _](?:match|met)'
      - '^-- |^checking (?:for|whether)|\b(?:do|does|did) ?n.?o?t differ|^\W*(?:assistant|user|prompt|response|question|generated \w+)\W*:|\?\s*$'
      - '\bexpected\b.{0,20}(?-i:FAIL)|\bpass(?:ed)?(?: or)?\W{1,12}fail|\[ +(?:RUN|OK|SKIPPED) +\]|(?:(?-i:PASS(?:ED)?)|\.\.\. ok)\W*(?:\d+%\])?$'
      - '\b(?:certificate|SSL|TLS|signature|version|update|health|licen[cs]e|login|git|cache|requests?|plugin|import|download\w*|connect\w*|telemetry|dependency|installed|available|support(?:ed)?)\b'
    explanation: The program's own check of its results failed.
    hint: &excused-hint Compare the log with the good end's. In a hunt, this does not count if the good end prints it too.
  - id: measured-error
    outcome: error
    anywhere: true
    despite_status: true
    measured: true
    patterns:
      - '\b(?:max|maximum|largest|greatest|output|result)[ _.-]?(?:abs(?:olute)?[ _.-]?)?(?:err(?:or)?|diff(?:erence)?|deviation)(?: (?:between|of|in|for) [\w ]{1,40}?| \w+ vs\.? \w+| ?\([^()]{1,30}\))?<<is>>(?P<error><<number>>)\s*(?:$|[,;|)(]|at\b|\w+ ?[:=])'
      - '(?<!max[ _])(?<!maximum )(?<!greatest )(?<!largest )\b(?:rel|relative|norm)[ _.-]?(?:err(?:or)?|diff(?:erence)?)(?:_\d)?<<is>>(?P<relative><<number>>)\s*(?:$|[,;|)])'
      - '(?:\b|_)(?:err(?:or)?|diff(?:erence)?|rms|nmse)<<is>>(?P<error><<number>>)[\s,;(]+(?:>|tol(?:erance)?\b)[\s:=]*(?P<limit><<number>>)'
      - '\b(?:expected|want(?:ed)?)<<is>>(?P<wanted><<number>>)[\s,;]+(?:but (?:\w+ ){0,2})?(?:got|gave|actual|found|computed)<<is>>(?P<got><<number>>)\s*(?:$|[^\w\s]|at\b)'
      - '(?:\b(?:got|actual|computed|result|sum)|\])<<is>>(?P<got><<number>>)[\s,;(]+(?:but )?(?:expected|want(?:ed)?|should be)<<is>>(?P<wanted><<number>>)\s*(?:$|[^\w\s])'
      - '[\]:=] ?(?P<got><<number>>) != (?P<wanted><<number>>)\s*(?:$|[^\w\s])'
    unless:
      - *excused
      - *low-level
      - *listing
      - '\b(?:step|epoch|iter\w*|it|initial)\b|%|time|bandwidth|speed|latency|flop|ulp|version|size|shape|length|count|dim|\b[IEW]\d{4} '
    cancelled_by:  # a program that has a verdict would have given it
      - '\b(?-i:PASS|OK)\b|\bpassed\b|✅|✓|✔|\b(?:verifies|verified|within (?:the )?tol)|(?:close|match|correct)\W{1,5}(?:True|yes)|\b<<answer>>s? (?:match|agree|(?:is|are) correct)'
    explanation: The program gave no verdict, but the numbers that it printed show a wrong result.
    hint: *excused-hint
  - id: printed-error
    outcome: error
    anywhere: true
    despite_status: true
    patterns:
      - '(?:^|[\]:)|] +|[>\]]:)(?:\w+\.)*(?P<sig>(?-i:[A-Z]\w*(?:Error|Exception)|Exception)(?:: .+|:?\s*$))'
      - '\b(?:HIP|ROCm|CUDA|GPU|(?:roc|hip|cu)(?:BLAS\w*|FFT|SPARSE|SOLVER|RAND)|MIOpen|NCCL|RCCL|(?:Open)?CL|HSA|kernel(?: launch)?)(?:\(HIP\):)? ?(?:runtime |API |execution )?(?:error|failure|assert)\b\s*(?:[:!(#=''-]|\d|(?:at|in|code|detected)\b|\S+:\d|(?<=execution error)$)|PETSC ERROR: '
      - '(?:\b(?:error|fail\w*|returned)\b.{0,80}|(?:->|\w:) )\b<<status>>'
      - '<<call>>(?::? (?:failed(?!:? \S*/)|returned (?:error|-?[1-9]))| ?\(-\d+\)|\W.{0,20}CL_(?:INVALID|OUT_OF))|\berror (?:in|calling) <<call>>|\bAPI (?:call )?returned -[1-9]'
      - '\berror\b.{0,60}\(\d+\) at \S+:\d|(?:^\W*|(?-i:ERROR).{0,60}\] )(?-i:[A-Z]\w+Error)\(["'']|HTTP/[\d.]+" 500\b|^ERROR on (?:proc|rank) \d'
      - '(?:\b(?:error|fail\w*|<<cannot>>)\b.{0,80}|: )(?:invalid device (?:function|ordinal|pointer)|no kernel image is available|invalid configuration argument|out of memory|shared object initialization failed)'
      - '^\W*(?:(?:run|job|task)(?: \d+)? failed(?:[!.]*$| with\b)|(?:(?:GPU|HIP|CUDA) )?out of memory\b|error!\s)|\b(?:aborted|cancelled|stopped) (?:due to|because of|by) (?:an? )?(?:\w+ )?errors?\b'
      - '\bfatal error\b(?! handl)|^\W*(?-i:FATAL|Fatal|PANIC|panic)\W*[:\]] *[^\d\s]|\bpanicked at\b|\bunrecoverable error|\bLLVM ERROR: |\bterminate called '
      - 'Assertion [`''‘].+[''’] failed'
      - '\b(?:unhandled|uncaught|caught(?: an?)?) (?:\w+ )?exception\b|\bexception (?:caught|occurred|(?:was )?(?:raised|thrown)|during|while|in (?:thread|callback|worker))\b|\ban? (?:\w+ )?error (?:has )?occurred'
      - '\berror (?:during|while|in|when|running) (?:\w+ ){0,2}(?:<<work>>|processing)\b|^\W*error (?:message|occurred)\b|\berror (?:computing|launching|enqueueing|loading (?:the )?model)\b'
      - '(?:^\W*|[\]:] )<<work>>(?: launch)? failed\b|(?:^\W*|[\]:] )(?:failed to|unable to|could not|couldn.t|cannot) (?:run|execute|launch|enqueue) (?:the )?(?:model|<<work>>)\b'
      - '\b(?:internal error|call failed)\b.{0,80}\b(?:status|rc|code)\W{1,3}[1-9]'
      - '(?-i:ERROR|Error|error:).{0,80}\b(?:<<cannot>> (?:be )?(?:run|execute|launch|generate|complete|decode|load (?:the )?model)|(?:<<work>>|run|launch|job|action|task) (?:has )?failed|aborting|giving up)'
    unless:
      - *excused
      - *low-level
      - *listing
      - '\b(?:Import|ModuleNotFound|PackageNotFound|BrokenPipe|Cancelled|Connection\w*|HTTP|URL|EOF)Error|cannot open shared object'
      - '(?:error|failure)s?(?: code| message)?\W*(?:0|none|no error|\w*success)\b|\b(?:no|0|without) (?:\w+ )?(?:error|exception)|error\s*[:=]\s*[-+]?\d+(?:\.\d|e-)'
      - 'hipError(?:NotReady|NotFound|PeerAccessAlreadyEnabled)|^:[1-4]:|^rocblaslt error|(?-i:Get\w*(?:Count|Info|IDs|Attribute|Version))|cuInit'
    explanation: The program printed an error, although it exited 0.
    hint: *excused-hint
  - id: failed-child
    outcome: error
    anywhere: true
    despite_status: true
    signature: a process of the run failed
    patterns:
      - '(?:mpirun|mpiexec|prterun|orterun) (?:noticed that|detected that|has exited due)|MPI_ABORT was invoked|application called MPI_Abort|BAD TERMINATION OF'
      - 'srun: error: .*tasks? [\d,-]+: |slurmstepd\S*: error: .*(?:oom.kill|DUE TO TIME LIMIT)'
      - 'ChildFailedError|failed \(exitcode: -?[1-9]|returned non-zero exit status|died with <Signals'
      - '^\W*g?make(?:\[\d+\])?: \*\*\* '
      - '\b<<process>>\b.{0,80}\b(?:died|crashed|(?:exited|terminated|failed|finished|ended|exits) (?:unexpectedly|abnormally|(?:with|on|by) (?:an? )?(?:non-?zero|signal (?:SIG(?!TERM|INT|PIPE)|(?:[46789]|11)\b)|(?:exit |return |error )?(?:code|status)\W{1,3}-?[1-9]))|status=[1-9]\d*/[A-Z]|exited with -?[1-9]\d*\W*$|(?:was )?killed by signal|has terminated: (?:exit status [1-9]|signal))'
      - '(?:engine|core|worker|process) (?:is (?:already )?dead|failed to start)\b|\brc ?[:=] ?(?:134|139|-11|-6)\b'
      - '(?:^\W*|[:,(] ?)(?:exit|return)[ _]?(?:code|status)[ :=]{1,3}-?[1-9]\d*\W*$|the monitored command dumped core'
      - ': line \d+: +\d+ Killed\s'
    unless: [*excused, *listing, '\(ignored\)|(?:code|status|with|signal)\W{1,3}(?:15|130|143)\b|\?|nvidia-smi|nvcc|\bgit\b']
    explanation: A launcher reported that its program failed, although the run exited 0.
    hint: *excused-hint

  # Outcomes that no wording decides
  - id: bad-pattern
    outcome: error
    explanation: A line matches a --bad-pattern.
    hint: If this line is no failure, narrow the pattern.
  - id: good-pattern
    outcome: error
    explanation: No line matches a --good-pattern.
    hint: If this run was fine, widen the pattern.
  - id: gave-up
    outcome: error
    explanation: The program exited 0, but it stopped at this message before it printed what the good end ends with.
    hint: Compare the log with the good end's.
  - id: skipped-work
    outcome: skip
    explanation: The program exited 0, but it said that it skips its work, and never printed what the good end ends with.
    hint: To hunt the reason for that, have the reproducer exit 1 instead.
  - id: last-message
    outcome: error
    explanation: The program printed this line and ended with a status other than 0.
    hint: Compare the log with the good end's.
  - id: exit-status
    outcome: error
    explanation: The program ended with a status other than 0.
    hint: Have the reproducer print why it fails, so that two failures can be told apart.
  - id: pass
    outcome: pass
    explanation: The run ended and showed nothing wrong.
    hint: ''
