package page

import (
	"os"
	"strings"
	"testing"
)

// follow takes a page with ~~~ for its fences, which a raw string cannot hold.
func follow(t *testing.T, markdown string) error {
	t.Helper()
	reader, err := NewReader(t.TempDir(), os.DevNull, "")
	if err != nil {
		t.Fatal(err)
	}
	steps, err := Parse(strings.ReplaceAll(markdown, "~~~", "```"))
	for index := 0; index < len(steps) && err == nil; index++ {
		err = reader.Follow(t.Context(), steps[index])
	}
	return err
}

func TestFilesVariablesAndTheFolderLast(t *testing.T) {
	err := follow(t, `
~~~sh
mkdir shop
cd shop
colour=green
~~~

1. Save this:

   ~~~yaml
   # app/web.yaml
   price: $5
   ~~~

~~~text
exit 1
~~~

~~~console
$ cat ../shop/app/web.yaml |
    tail -n 1
price: $5

$ cat <<EOF
It is $colour.
EOF
It is green.
~~~
`)
	if err != nil {
		t.Error(err)
	}
}

func TestOutcomes(t *testing.T) {
	for block, want := range map[string]string{
		"console\n$ printf 'a    b c\\nleft out\\nd\\n'\na b …\n…\nd\n…": "",
		"console\n$ cat <<'EOF'\n$ a\nEOF\n…a":                           "",
		"console\n$ echo refused >&2; false\nrefused":                    "",
		"console\n$ echo Warning: wet\nWarning: …":                       "",
		"console\n$ echo NotReady\nReady":                                `lacks "Ready"`,
		"console\n$ printf 'a\\nb\\n'\nb\na":                             `lacks "a"`,
		"console\n$ false":                                               "exit status 1",
		"console\n$ cat <<EOF":                                           "line 2: the command has no end",
		"console\nhello":                                                 "output comes before any command",
		"sh\nfalse | cat\ntrue":                                          "exit status 1",
		"sh\necho Warning: wet >&2":                                      "does not show",
		"yaml\n# ../web.yaml":                                            "outside the working folder",
	} {
		err := follow(t, "~~~"+block+"\n~~~")
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", block, err, want)
		}
	}
}
