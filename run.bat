@echo off
rem .\run.bat        sets up a private environment in .venv, then opens the dashboard
rem .\run.bat test   sets it up, then runs the tests
rem Further arguments go to streetphys app or to pytest.
setlocal
cd /d "%~dp0"
set PYTHONUTF8=1

if exist .venv\Scripts\python.exe goto install
if not defined PYTHON (where /q py && set "PYTHON=py" || set "PYTHON=python")
"%PYTHON%" -c "import sys; sys.exit(sys.version_info < (3, 11))" || goto no_python
"%PYTHON%" -m venv .venv || goto failed

:install
set "wanted=requirements.txt"
if /i "%~1"=="test" set "wanted=requirements-dev.txt"
(cd & type pyproject.toml requirements.txt requirements-dev.txt) > .venv\wanted 2> nul
fc /b .venv\wanted .venv\installed-%wanted% > nul 2>&1 && goto start
echo Installing %wanted%. The first time takes a few minutes.
.venv\Scripts\python.exe -m pip install --quiet -r %wanted% -e . || goto failed
copy /y /b .venv\wanted .venv\installed-%wanted% > nul

:start
if /i "%~1"=="test" goto test
.venv\Scripts\python.exe -m streetphys_core app %*
exit /b %errorlevel%

:test
set words=%*
.venv\Scripts\python.exe -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder %words:*test=%
exit /b %errorlevel%

:no_python
echo StreetPhys needs Python 3.11 or newer. Install it from python.org, or set PYTHON to its python.exe.

:failed
rem After a double click, the window would close before the cause is read.
pause
exit /b 1
