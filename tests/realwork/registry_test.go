package realwork

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
)

// npmRegistry serves installed packages by name and version, so that the scripts
// download and unpack real ones with no network.
type npmRegistry map[string]map[string]npmPackage

type npmPackage struct {
	manifest map[string]any
	tarball  func() ([]byte, error)
}

func newNPMRegistry(modules string) (npmRegistry, error) {
	r := npmRegistry{}
	installed := os.DirFS(filepath.Dir(modules))
	return r, doublestar.GlobWalk(installed, "**/node_modules/{*,@*/*}/package.json", func(path string, _ fs.DirEntry) error {
		dir := filepath.Join(filepath.Dir(modules), filepath.Dir(path))
		p := npmPackage{tarball: sync.OnceValues(func() ([]byte, error) { return pack(dir) })}
		text, err := fs.ReadFile(installed, path)
		if err := errors.Join(err, json.Unmarshal(text, &p.manifest)); err != nil {
			return err
		}
		name, _ := p.manifest["name"].(string)
		version, _ := p.manifest["version"].(string)
		if r[name] == nil {
			r[name] = map[string]npmPackage{}
		}
		r[name][version] = p
		return nil
	}, doublestar.WithNoFollow())
}

// ServeHTTP answers /NAME with the package's versions, and /NAME/-/VERSION.tgz with one of them.
func (r npmRegistry) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	name, file, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/"), "/-/")
	versions, tags := map[string]any{}, map[string]string{}
	for version, p := range r[name] {
		tarball, err := p.tarball()
		if err != nil {
			http.Error(out, err.Error(), http.StatusInternalServerError)
			return
		}
		if file == version+".tgz" {
			_, _ = out.Write(tarball) // The client reports a short answer.
			return
		}
		sum, manifest := sha512.Sum512(tarball), maps.Clone(p.manifest)
		manifest["dist"] = map[string]string{
			"tarball":   "http://" + request.Host + "/" + name + "/-/" + version + ".tgz",
			"integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]),
		}
		versions[version], tags["latest"] = manifest, max(tags["latest"], version)
	}
	if len(versions) == 0 || file != "" {
		http.NotFound(out, request)
		return
	}
	_ = json.NewEncoder(out).Encode(map[string]any{"name": name, "versions": versions, "dist-tags": tags})
}

// pack archives an installed package without its dependencies.
func pack(dir string) ([]byte, error) {
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression) // The level is valid.
	archive, files := tar.NewWriter(zipped), os.DirFS(dir)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if path == "node_modules" {
			return fs.SkipDir
		}
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, err := fs.ReadFile(files, path)
		if err := errors.Join(err, archive.WriteHeader(&tar.Header{Name: "package/" + path, Mode: int64(info.Mode().Perm()), Size: info.Size()})); err != nil {
			return err
		}
		_, err = archive.Write(content)
		return err
	})
	err = errors.Join(err, archive.Close(), zipped.Close())
	return packed.Bytes(), err
}
