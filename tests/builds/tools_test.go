package builds

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"guardfs/tests/harness"
)

// tool builds below out/. Its two commands write different bytes to its output.
type tool struct {
	sources       map[string]string
	first, second string
	output        string
	// module is the npm package that holds tsc.
	module string
}

func typescript(module string) tool {
	return tool{
		sources: map[string]string{
			"src/n.ts":      "// A comment.\nexport const n: number = 1\n",
			"tsconfig.json": `{"compilerOptions": {"rootDir": "src", "outDir": "out", "lib": ["es5"], "types": [], "skipLibCheck": true, "declaration": true}}`,
		},
		first: "tsc", second: "tsc --removeComments", output: "out/n.js", module: module,
	}
}

var tools = map[string]tool{
	"cc": {first: compile, second: recompile, output: output},
	// A descriptor set has no header to say that it is generated.
	"protoc": {
		sources: map[string]string{"n.proto": "syntax = \"proto3\";\nmessage N { int32 n = 1; }\n"},
		first:   "mkdir -p out; protoc -o out/n.pb --python_out=out --cpp_out=out n.proto",
		second:  "protoc -o out/n.pb --include_source_info --python_out=out --cpp_out=out n.proto",
		output:  "out/n.pb",
	},
	"venv": {first: "python3 -m venv --without-pip out", second: "python3 -m venv --without-pip --prompt other out", output: "out/pyvenv.cfg"},
	"a script that make starts": {
		sources: map[string]string{
			"Makefile": "all:\n\tmkdir -p out && python3 -IS write.py $(TEXT) && true\n",
			"write.py": "import sys\nopen('out/text', 'w').write(sys.argv[1])\n",
		},
		first: "make TEXT=one", second: "make TEXT=two", output: "out/text",
	},
	"tsc":   typescript("typescript"),
	"tsc 5": typescript("typescript-5"),
}

func TestSessionsBuildInTurns(t *testing.T) {
	harness.Each(t, tools, buildInTurns)
}

// Only whoever started the tests has the standard library compiled.
func TestSessionsMeasureCoverageInTurns(t *testing.T) {
	user := "user"
	if os.Geteuid() == 0 {
		user = "root"
	}
	harness.RunAs(t, user, func(w *harness.World) {
		cache, err := exec.Command("go", "env", "GOCACHE").Output()
		w.Must(err)
		w.Setenv("GOCACHE", strings.TrimSpace(string(cache)))
		w.Patience *= 10
		buildInTurns(w, tool{
			sources: map[string]string{
				"go.mod":      "module n\n\ngo 1.22\n",
				"p/n.go":      "package p\n\nfunc N() int { return 1 }\n",
				"p/n_test.go": "package p\n\nimport \"testing\"\n\nfunc TestN(*testing.T) { N() }\n",
			},
			// No exempt name matches this one.
			first:  "mkdir -p out; go test -vet=off -coverprofile out/blocks ./p",
			second: "go test -vet=off -coverprofile out/blocks -covermode count ./p",
			output: "out/blocks",
		})
	})
}

func buildInTurns(w *harness.World, c tool) {
	for path, content := range c.sources {
		w.Write(path, content)
	}
	if c.module != "" {
		modules, err := harness.NodeModules()
		w.Must(err)
		w.UseProgram(modules + "/" + c.module + "/bin/tsc")
	}
	alice, bob := project(w)
	alice.Sh(c.first).OK()
	// What her session has seen does not make her build tool stale.
	alice.Sh("cat " + c.output).OK()
	replaces(w, bob, c.second, c.output)
	replaces(w, alice, c.first, c.output)
	bob.Sh("rm -rf out").OK()
	w.Lacks("out")
}
