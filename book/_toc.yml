# jupyter-book insists on this file. The real contents are in ../_toc.yml.
root: index
