// Leaves a process a small part of its time, by stopping and continuing it so often that it seems a slow machine.
const RUNNING_MS = 0.2;
const STOPPED_MS = 2.3;

const { pid } = JSON.parse(process.argv[2]);
const neverChanged = new Int32Array(new SharedArrayBuffer(4));
// Timers cannot wait for less than a millisecond.
const pause = (ms) => Atomics.wait(neverChanged, 0, 0, ms);

function cycle() {
  process.kill(pid, 'SIGSTOP');
  pause(STOPPED_MS);
  process.kill(pid, 'SIGCONT');
  pause(RUNNING_MS);
  setImmediate(cycle);
}

// This is heard only between cycles, so the process is left running.
process.on('disconnect', () => process.exit());
process.send('ready');
cycle();
