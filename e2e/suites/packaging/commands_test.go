package packaging

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func TestAPackageIsConvertedEditedAndPackedAgain(t *testing.T) {
	w := newWorkspace(t)
	w.want("convert -i greeter", 0, "wrote greeter-1.0.0.zip: chart greeter 1.0.0, 0 errors, 0 warnings")
	w.want("validate greeter-1.0.0.zip --warnings-as-errors", 0, "valid: chart greeter 1.0.0, 0 errors, 0 warnings")

	expect.NoError(t, os.CopyFS(w.path("unpacked"), w.convert("greeter").Files))
	w.want("convert -i unpacked -o again.zip", 0, "wrote again.zip")
	expect.Equal(t, "whether packing again gives the same bytes", w.read("again.zip") == w.read("greeter-1.0.0.zip"), true)
	w.want("validate again.zip", 0, "again.zip: warning: the specification names this file greeter-1.0.0.zip", "valid")
	w.want("validate again.zip --warnings-as-errors", 1, "warning", "not valid")

	w.replace("unpacked/metadata.yaml", "1.0.0", "1.0.1")
	w.replace("unpacked/manifests/helmrelease_csd.yaml", "role: serviceEntity", "role: entity")
	w.want("validate unpacked", 1,
		"unpacked/manifests/helmrelease_csd.yaml:13:3: error: spec.role: must be one of",
		`unpacked/metadata.yaml:2:1: error: version: must match the chart's version, "1.0.0"`,
		"not valid: 2 errors, 0 warnings")
}

func TestNothingIsWrittenForAFaultyInput(t *testing.T) {
	w := newWorkspace(t)
	w.replace("greeter/Chart.yaml", "version: 1.0.0", "version: first")
	w.want("convert -i greeter -o out.zip", 1, "greeter/Chart.yaml:3:1: error: version", "not converted: 1 error")
	w.want("convert -i greeter/templates -o out.zip", 1, "error", "not converted")
	w.want("validate out.zip", 2, "cannot read out.zip")
	w.want("convert -i nowhere", 2, "cannot read nowhere")
}

func TestTheInputIsNeverOverwrittenAndTheOutputNeverRead(t *testing.T) {
	w := newWorkspace(t)
	w.want("convert -i greeter -o greeter/out.zip", 0, "wrote")
	first := w.read("greeter/out.zip")
	w.want("convert -i greeter -o greeter/out.zip", 0, "wrote")
	expect.Equal(t, "whether the second archive is the same", w.read("greeter/out.zip") == first, true)
	w.want("convert -i greeter/out.zip -o greeter/out.zip", 2, "is the input")
}

func TestLinksAreFollowedOnlyInsideTheFolder(t *testing.T) {
	w := newWorkspace(t)
	expect.NoError(t, os.Symlink("values.yaml", w.path("greeter/example.yaml")))
	w.want("convert -i greeter", 0, "wrote")
	expect.NoError(t, os.Symlink("../mail-bundle", w.path("greeter/other")))
	w.want("convert -i greeter", 1, "greeter/other: error: the link leads out of the folder", "not converted")
	w.write("greeter/.helmignore", "other\n")
	w.want("convert -i greeter", 0, "wrote")
	expect.NoError(t, os.Symlink(".", w.path("greeter/loop")))
	w.want("convert -i greeter", 1, "error", "not converted")
}

func TestUnsafeArchivesAreRefused(t *testing.T) {
	w := newWorkspace(t)
	type entry struct {
		name string
		mode fs.FileMode
		size int
	}
	for refusal, entries := range map[string][]entry{
		`the path "../a" has ..`:   {{name: "../a"}},
		`the name "a" is repeated`: {{name: "a"}, {name: "a"}},
		`"a" is a link`:            {{name: "a", mode: fs.ModeSymlink, size: 1}},
		`"a" is larger than 8 MiB`: {{name: "a", size: 9 << 20}},
		"the files take more than 32 MiB": {
			{name: "a", size: 7 << 20}, {name: "b", size: 7 << 20}, {name: "c", size: 7 << 20}, {name: "d", size: 7 << 20}, {name: "e", size: 7 << 20},
		},
	} {
		var buffer bytes.Buffer
		archive := zip.NewWriter(&buffer)
		for _, entry := range entries {
			header := &zip.FileHeader{Name: entry.name, Method: zip.Deflate}
			header.SetMode(entry.mode | 0o644)
			file, err := archive.CreateHeader(header)
			expect.NoError(t, err)
			_, err = file.Write(make([]byte, entry.size))
			expect.NoError(t, err)
		}
		expect.NoError(t, archive.Close())
		w.write("bad.zip", buffer.String())
		w.want("validate bad.zip", 1, "bad.zip: error: "+refusal, "not valid: 1 error")
	}
	w.write("bad.zip", "PK"+string(make([]byte, 4<<20)))
	w.want("validate bad.zip", 1, "the archive is larger than 4 MiB", "not valid")
}
