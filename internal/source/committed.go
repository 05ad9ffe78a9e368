package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Folders is where the files of a source lie. It shows the marks that jobs and table formats leave around them.
type Folders interface {
	// Names lists those in a folder that have a prefix; none if it cannot be listed.
	Names(folder, prefix string) []string
	ReadFile(path string) ([]byte, error)
}

// emptyPart is a file of 0 bytes whose job is known to have finished.
type emptyPart struct{ File }

// Committed returns those of a source's files that their writers have committed. It fails if they are
// part of an unfinished job, or of a table whose files are not its rows. The paths are those of the
// files in folders, and named says that the source is just one file's name.
func Committed(folders Folders, files []File, paths []string, named bool) ([]File, error) {
	var kept []File
	marks := map[string]*folderMarks{}
	for i, file := range files {
		folder, name := path.Dir(paths[i]), path.Base(paths[i])
		if marks[folder] == nil {
			m, err := readMarks(folders, folder)
			if err != nil {
				return nil, err
			}
			marks[folder] = m
		}
		m, isPart := marks[folder], !named || strings.HasPrefix(name, "part-")
		switch empty := file.Size() == 0 && file.Stamp() != ""; {
		case m.table != "" && strings.Contains(name, ".parquet"):
			return nil, tableError(m.table)
		case m.unfinished != nil && isPart:
			return nil, m.unfinished
		case !m.commits.has(name):
			continue
		case isPart && partialName.MatchString(name):
			return nil, fmt.Errorf("%s is still being written, as its name shows", file.Name())
		case empty && (m.succeeded || m.commits.added[name]):
			file = emptyPart{file}
		case empty && isPart:
			return nil, fmt.Errorf("%s: %w", file.Name(), errNoBytes)
		}
		kept = append(kept, file)
	}
	if len(kept) == 0 {
		return nil, errors.New("no file of it is committed: the Databricks job that wrote them is unfinished, " +
			"failed or was overwritten (see the files _started_* and _committed_*)")
	}
	return kept, nil
}

// partialName is what copying tools call a file until it is whole.
var partialName = regexp.MustCompile(`\.(_COPYING_|crdownload|partial|filepart|inprogress|tmp)$`)

// CheckFolder refuses a slash-separated path inside a source folder that shows it to hold an
// unfinished job, or a table with a log.
func CheckFolder(inside string) error {
	for name := range strings.SplitSeq(inside, "/") {
		switch {
		case tableMarks[name] != "":
			return tableError(tableMarks[name])
		case name == "_temporary" || strings.HasPrefix(name, ".spark-staging-"):
			return fmt.Errorf("it holds %s, so the job that writes it is still running or has failed; "+
				"wait for it, or run it again", name)
		case Hidden(name):
			return nil
		}
	}
	return nil
}

var tableMarks = map[string]string{"_delta_log": "a Delta Lake", ".hoodie": "a Hudi"}

func tableError(kind string) error {
	return fmt.Errorf("it is the data of %s table, whose files include deleted rows; "+
		"export the table to plain Parquet", kind)
}

// folderMarks is what a folder and those above it say of its files.
type folderMarks struct {
	table      string // the kind that they belong to, if any
	unfinished error
	succeeded  bool
	commits    commits
}

func readMarks(folders Folders, folder string) (_ *folderMarks, err error) {
	m := new(folderMarks)
	for at, inJob := folder, true; ; at = path.Dir(at) {
		for _, name := range slices.Concat(folders.Names(at, "_"), folders.Names(at, ".")) {
			if kind := tableMarks[name]; kind != "" {
				m.table = kind
			} else if err := CheckFolder(name); inJob && err != nil {
				m.unfinished = err
			}
			m.succeeded = m.succeeded || inJob && name == "_SUCCESS"
		}
		if path.Base(at) == "data" &&
			slices.ContainsFunc(folders.Names(path.Join(path.Dir(at), "metadata"), ""), icebergMetadata.MatchString) {
			m.table = "an Iceberg"
		}
		inJob = inJob && strings.Contains(path.Base(at), "=") // a job's marks are above its partitions
		if at == path.Dir(at) {
			break
		}
	}
	m.commits, err = readCommits(folders, folder)
	return m, err
}

var icebergMetadata = regexp.MustCompile(`\.metadata\.json(\.gz)?$|^version-hint\.text$`)

// commits is what Databricks records in each folder: _started_ID when a job begins, and _committed_ID,
// with the files that it added and removed, when it ends.
type commits struct {
	jobs           map[string]bool
	added, removed map[string]bool
}

var jobOfFile = regexp.MustCompile(`tid-(\d+)-`)

// has is also true of a file whose job has left no record, as after a vacuum.
func (c commits) has(name string) bool {
	job := jobOfFile.FindStringSubmatch(name)
	return !c.removed[name] && (job == nil || !c.jobs[job[1]] || c.added[name])
}

func readCommits(folders Folders, folder string) (commits, error) {
	c := commits{map[string]bool{}, map[string]bool{}, map[string]bool{}}
	for _, name := range folders.Names(folder, "_") {
		if job, started := strings.CutPrefix(name, "_started_"); started {
			c.jobs[job] = true
		}
		job, committed := strings.CutPrefix(name, "_committed_")
		if !committed {
			continue
		}
		var record struct{ Added, Removed []string }
		text, err := folders.ReadFile(path.Join(folder, name))
		if err == nil {
			err = json.Unmarshal(text, &record)
		}
		if err != nil {
			return c, fmt.Errorf("%s does not tell which files are committed: %w", path.Join(folder, name), err)
		}
		c.jobs[job] = true
		for _, file := range record.Added {
			c.added[file] = true
		}
		for _, file := range record.Removed {
			c.removed[file] = true
		}
	}
	return c, nil
}

// localFolders lists each folder once.
type localFolders map[string][]string

func (l localFolders) ReadFile(path string) ([]byte, error) { return os.ReadFile(path) }

func (l localFolders) Names(folder, prefix string) []string {
	key := folder + "/" + prefix
	if _, listed := l[key]; !listed {
		l[key] = nil
		entries, _ := os.ReadDir(folder) // one above the source may be closed to this user
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), prefix) {
				l[key] = append(l[key], entry.Name())
			}
		}
	}
	return l[key]
}

func committedLocally(found []localFile, named bool) (_ []File, err error) {
	files, paths := make([]File, len(found)), make([]string, len(found))
	for i, f := range found {
		files[i] = f
		if paths[i], err = filepath.Abs(f.path); err != nil {
			return nil, err
		}
	}
	return Committed(localFolders{}, files, paths, named)
}
