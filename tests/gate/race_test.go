package gate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"guardfs/tests/harness"
)

// increment adds 1 to the counter f, 10 times. BY_RENAME says how it writes.
const increment = `import errno, random, time
done = 0
while done < 10:
    with open("f") as f:
        seen = "" if "\0" in (text := f.read()) else text
    try:
        # Only a half-written counter is empty or has a NUL, and writing over one must be refused.
        with open(temp if BY_RENAME else "f", "w") as f:
            f.write(str(int(seen or -1000) + 1))
        if BY_RENAME:
            os.rename(temp, "f")
        done += 1
    except OSError as e:
        if e.errno != errno.ESTALE:
            raise
        time.sleep(random.random() / 200)
print(done)`

func TestScenario20NoIncrementIsLost(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Patience = time.Minute
		w.Write("f", "0")
		var sessions [16]*harness.Interpreter
		for i := range sessions {
			sessions[i] = w.Python()
			sessions[i].Eval(fmt.Sprintf("BY_RENAME, temp = %d, 'temp%d'", i%2, i)).OK()
		}
		for _, s := range sessions {
			s.Send(increment)
		}
		for _, s := range sessions {
			if r := s.Finish().Exits(0); r.Stdout != "10\n" {
				w.Fatal(r)
			}
		}
		w.Holds("f", "160")
	})
}

func TestOneOfManyRacingWritersWins(t *testing.T) {
	const size = 300_000 // several write requests
	harness.Each(t, map[string]string{
		"in place":  `open("f", "wb", buffering=0).write(content)`,
		"by rename": `open(temp, "wb", buffering=0).write(content); os.rename(temp, "f")`,
	}, func(w *harness.World, write string) {
		w.Write("f", old)
		var sessions [8]*harness.Interpreter
		for i := range sessions {
			sessions[i] = w.Python()
		}
		for round := range 5 {
			for i, s := range sessions {
				s.Eval(fmt.Sprintf(`open("f").read(); temp, content = "temp%d", b"%d%d" * %d`, i, round, i, size)).OK()
			}
			for _, s := range sessions {
				s.Send(write)
			}
			w.Holds("f", strings.Repeat(fmt.Sprintf("%d%d", round, harness.Winner(w, sessions[:])), size))
		}
	})
}
