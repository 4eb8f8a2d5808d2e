from wordtree.cli import main

raise SystemExit(main())
